//! What an executable needs in order to run: its interpreter, its loader and its libraries.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, PT_INTERP};
use elf::endian::AnyEndian;

use crate::login::advice::REBUILD_PROGRAM;
use crate::program::is_executable;

/// The kernel reads no more of a `#!` line.
const LONGEST_FIRST_LINE: u64 = 256;

const SYSTEM_PROGRAMS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
const SYSTEM_LIBRARIES: [&str; 6] =
    ["/lib", "/lib32", "/lib64", "/usr/lib", "/usr/lib32", "/usr/lib64"];

/// Whether a program belongs to the system, and so needs that system's libraries and files.
pub(crate) fn is_system_program(path: &Path) -> bool {
    let is_there = |path: &Path| SYSTEM_PROGRAMS.map(Path::new).map(Some).contains(&path.parent());
    is_there(path) || path.canonicalize().is_ok_and(|target| is_there(&target))
}

pub(crate) fn is_system_library(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| SYSTEM_LIBRARIES.iter().any(|at| path.starts_with(at)))
}

/// What the headers of an ELF file say.
pub(crate) struct Elf {
    machine: u16,
    /// The dynamic loader, unless the file is static or a library.
    loader: Option<PathBuf>,
    /// The bytes that running it takes. Symbols and debugging information follow them.
    pub loaded_length: u64,
}

impl Elf {
    pub fn read(path: &Path) -> Option<Elf> {
        let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
        let elf = ElfStream::<AnyEndian, _>::open_stream(&file).ok()?;
        let loader = elf.segments().iter().find(|part| part.p_type == PT_INTERP).and_then(|part| {
            let mut name = vec![0; part.p_filesz.min(libc::PATH_MAX as u64) as usize];
            file.read_exact_at(&mut name, part.p_offset).ok()?;
            Some(OsStr::from_bytes(CStr::from_bytes_until_nul(&name).ok()?.to_bytes()).into())
        });
        let ends = elf.segments().iter().map(|part| part.p_offset.saturating_add(part.p_filesz));
        Some(Elf { machine: elf.ehdr.e_machine, loader, loaded_length: ends.max()? })
    }
}

/// The libraries that an ELF file asks for itself.
pub(crate) fn needed_libraries(path: &Path) -> Option<Vec<String>> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let needed = elf.dynamic().ok()??.iter().filter(|entry| entry.d_tag == DT_NEEDED);
    let offsets = Vec::from_iter(needed.map(|entry| entry.d_val() as usize));
    let (_, names) = elf.dynamic_symbol_table().ok()??;
    offsets.into_iter().map(|offset| names.get(offset).ok().map(str::to_owned)).collect()
}

/// What the dynamic loader finds for a program.
#[derive(Default)]
pub(crate) struct Trace {
    /// Each library's name, and its path if it was found.
    pub libraries: Vec<(OsString, Option<PathBuf>)>,
    /// The loader's other lines, such as those on versions that a library lacks.
    pub complaints: Vec<String>,
}

impl Trace {
    /// Asks glibc's loader, which then runs nothing of the program. Any other might.
    pub fn of(program: &Path, environment: &[(OsString, OsString)]) -> Option<Trace> {
        let loader = Elf::read(program)?.loader.filter(|loader| is_system_library(loader))?;
        let name = loader.file_name()?.to_str()?;
        ["ld-linux", "ld64.so", "ld.so"].iter().find(|start| name.starts_with(*start))?;
        let mut command = Command::new(&loader);
        command.arg(program.canonicalize().ok()?).stdin(Stdio::null());
        command.envs(environment.iter().cloned()).env("LD_TRACE_LOADED_OBJECTS", "1");
        let output = command.env_remove("LD_PRELOAD").env_remove("LD_DEBUG").output().ok()?;
        let mut trace = Trace::default();
        for line in [output.stdout, output.stderr].concat().split(|&byte| byte == b'\n') {
            let Some(entry) = line.strip_prefix(b"\t") else {
                let text = String::from_utf8_lossy(line);
                trace.complaints.extend(text.contains("' not found").then(|| text.into_owned()));
                continue;
            };
            let Some(arrow) = memchr::memmem::find(entry, b" => ") else { continue };
            let (name, found) = (OsStr::from_bytes(&entry[..arrow]), &entry[arrow + 4..]);
            let path = memchr::memmem::rfind(found, b" (0x").map(|end| &found[..end]);
            trace.libraries.push((name.into(), path.map(|path| OsStr::from_bytes(path).into())));
        }
        Some(trace)
    }

    /// Whether the library at `path` lacks a version that is needed.
    pub fn is_too_old(&self, path: &Path) -> bool {
        self.complaints.iter().any(|line| line.contains(&format!("{}: version", path.display())))
    }

    /// Why the program would not start, if it would not.
    pub fn failure(&self) -> Option<String> {
        let missing = self.libraries.iter().filter(|library| library.1.is_none());
        let mut causes = Vec::from_iter(missing.map(|(name, _)| format!("{name:?} is missing")));
        causes.extend(self.complaints.iter().cloned());
        (!causes.is_empty()).then(|| format!("{}\n{REBUILD_PROGRAM}", causes.join("\n")))
    }
}

/// Why the kernel would refuse to run `program`, as far as its first bytes show.
pub(crate) fn diagnose(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(program).ok()?.take(LONGEST_FIRST_LINE).read_to_end(&mut start).ok()?;
    if let Some(line) = start.strip_prefix(b"#!") {
        return diagnose_script(line);
    }
    if start.starts_with(b"\xef\xbb\xbf#!") {
        return Some("A byte order mark comes before its #! line: save it without one.".to_owned());
    }
    let machine = rustix::system::uname().machine().to_string_lossy().into_owned();
    let Some(elf) = Elf::read(program) else {
        let cause =
            format!("It is neither a program for {machine} nor a script that begins with #!.");
        return (!start.starts_with(b"\x7fELF")).then_some(cause);
    };
    let mut own = [0; 2];
    File::open("/proc/self/exe").ok()?.read_exact_at(&mut own, MACHINE_OFFSET).ok()?;
    if elf.machine != u16::from_ne_bytes(own) {
        return Some(format!("It is not a program for {machine}. {REBUILD_PROGRAM}"));
    }
    let loader = elf.loader.filter(|loader| !loader.exists())?;
    Some(format!("Its dynamic loader, {}, is missing. {REBUILD_PROGRAM}", loader.display()))
}

/// Where every ELF header has its processor. An agent's copy has lost the tables that a parser wants.
const MACHINE_OFFSET: u64 = 18;

fn diagnose_script(line: &[u8]) -> Option<String> {
    let line = line.split(|&byte| byte == b'\n').next()?;
    let Some(name) = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty()) else {
        return Some("Its #! line names no interpreter.".to_owned());
    };
    let interpreter = Path::new(OsStr::from_bytes(name));
    let problem = if is_executable(interpreter) {
        return None;
    } else if name.ends_with(b"\r") {
        "ends in a carriage return: save the script with Unix line ends, as dos2unix does"
    } else if interpreter.exists() {
        "is not an executable file"
    } else if interpreter.is_relative() {
        "is not a full path: write #!/usr/bin/env and its name"
    } else {
        "does not exist on this host"
    };
    Some(format!("The interpreter on its #! line, {interpreter:?}, {problem}."))
}
