//! The line of the program's source at which it makes a call, from its return address.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fmt::{self, Display};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{null_mut, without_provenance};
use std::sync::Mutex;

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use elf::ElfBytes;
use elf::endian::AnyEndian;
use rustix::mm::{MapFlags, ProtFlags, mmap};
use superstep_c::job::lock;
use superstep_runtime::raw::Site;

/// Has no size, and lies at a return address. So a site costs nothing until it is shown.
struct ReturnAddress;

#[inline(always)]
pub fn site_of(return_address: usize) -> Option<Site> {
    // SAFETY: any address but 0 is valid for a value without size.
    Some(unsafe { without_provenance::<ReturnAddress>(return_address).as_ref() }?)
}

struct Known {
    places: BTreeMap<usize, String>,
    images: BTreeMap<PathBuf, Option<Image>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known { places: BTreeMap::new(), images: BTreeMap::new() });

impl Display for ReturnAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The instruction after the call may belong to the next line.
        let address = std::ptr::from_ref(self).addr() - 1;
        let Known { places, images } = &mut *lock(&KNOWN);
        f.write_str(places.entry(address).or_insert_with(|| describe(address, images)))
    }
}

/// `file:line` if the program was built with `-g`, else its function and offset, else its file's.
fn describe(address: usize, images: &mut BTreeMap<PathBuf, Option<Image>>) -> String {
    let Some((path, offset)) = find_loaded(address) else { return format!("{address:#x}") };
    let image = images.entry(path.clone()).or_insert_with(|| Image::read(&path)).as_ref();
    let place = image.and_then(|image| image.line(offset).or_else(|| image.function(offset)));
    place.unwrap_or_else(|| {
        let path = path.canonicalize().unwrap_or(path);
        format!("{}+{offset:#x}", path.file_name().unwrap_or_default().display())
    })
}

/// The executable or library that holds `address`, and the address as that file has it.
fn find_loaded(address: usize) -> Option<(PathBuf, u64)> {
    type Search = (u64, Option<(PathBuf, u64)>);

    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one object, and passes our argument on.
        let (info, (address, found)) = unsafe { (&*info, &mut *search.cast::<Search>()) };
        // SAFETY: as above.
        let segments =
            unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let offset = address.wrapping_sub(info.dlpi_addr);
        let holds_it = |segment: &libc::Elf64_Phdr| {
            segment.p_type == libc::PT_LOAD
                && offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz
        };
        if segments.iter().any(holds_it) {
            // SAFETY: the name is a C string, which is empty for the executable.
            let name = unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes();
            let name = if name.is_empty() { b"/proc/self/exe" } else { name };
            *found = Some((OsStr::from_bytes(name).into(), offset));
        }
        found.is_some().into()
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` gets the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// An ELF file, which stays mapped.
struct Image {
    elf: ElfBytes<'static, AnyEndian>,
    lines: Option<Context<EndianSlice<'static, NativeEndian>>>,
}

impl Image {
    fn read(path: &Path) -> Option<Image> {
        let file = File::open(path).ok()?;
        let length = file.metadata().ok()?.len() as usize;
        // SAFETY: the process runs this file, so it has mapped it already and nobody may change it.
        let bytes = unsafe {
            let start =
                mmap(null_mut(), length, ProtFlags::READ, MapFlags::PRIVATE, &file, 0).ok()?;
            std::slice::from_raw_parts(start.cast(), length)
        };
        let elf = ElfBytes::<AnyEndian>::minimal_parse(bytes).ok()?;
        let section = |id: SectionId| {
            let header = elf.section_header_by_name(id.name()).ok()??;
            let (bytes, compression) = elf.section_data(&header).ok()?;
            compression.is_none().then_some(bytes)
        };
        let load =
            |id| Ok::<_, ()>(EndianSlice::new(section(id).unwrap_or_default(), NativeEndian));
        let lines = Dwarf::load(load).ok().and_then(|dwarf| Context::from_dwarf(dwarf).ok());
        Some(Image { elf, lines })
    }

    /// Without its folder, which would make reports long and tell little.
    fn line(&self, address: u64) -> Option<String> {
        let location = self.lines.as_ref()?.find_location(address).ok()??;
        Some(format!("{}:{}", Path::new(location.file?).file_name()?.display(), location.line?))
    }

    fn function(&self, address: u64) -> Option<String> {
        let tables = [self.elf.symbol_table(), self.elf.dynamic_symbol_table()];
        tables.into_iter().filter_map(|table| table.ok()?).find_map(|(symbols, names)| {
            let symbol = symbols.iter().find(|symbol| {
                symbol.st_symtype() == elf::abi::STT_FUNC
                    && address.wrapping_sub(symbol.st_value) < symbol.st_size
            })?;
            let name = names.get(symbol.st_name as usize).ok()?;
            Some(format!("{name}+{:#x}", address - symbol.st_value))
        })
    }
}
