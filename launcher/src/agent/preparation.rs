//! Getting a host ready: the working directory, the input files, the programs and their environment.

use std::collections::BTreeMap;
use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf, absolute};

use tempfile::TempDir;

use super::cache::{FileCache, is_full};
use super::claims::Claim;
use super::receiving::{Receiver, Wanted};
use super::{LauncherChannel, inputs, libraries, mpi, placing};
use crate::environment::Variables;
use crate::executable::{self, Trace, is_system_program};
use crate::files::blocking;
use crate::program::{self, is_executable};
use crate::wire::{FromAgent, Manifest, ProgramSpec, Readiness, Source};

/// A program as this host runs it.
pub(super) struct Runnable {
    pub path: PathBuf,
    /// Whether it is this host's version of a program of the system.
    pub is_hosts_own: bool,
    pub command: Vec<OsString>,
    pub directory: Option<PathBuf>,
    /// What differs from the agent's own. A later value replaces an earlier one.
    pub environment: Variables,
    /// Where it finds our MPI library.
    mpi_folder: Option<TempDir>,
}

pub(super) struct Prepared {
    pub programs: BTreeMap<usize, Runnable>,
    /// Keeps the inputs in their places.
    pub _claim: Option<Claim>,
}

struct Preparation<'a> {
    manifest: &'a Manifest,
    receiver: Receiver<'a>,
    readiness: Readiness,
    claim: Option<Claim>,
}

pub(super) async fn prepare(
    manifest: &Manifest,
    mut cache: Option<&mut FileCache>,
    launcher: &mut LauncherChannel,
) -> io::Result<Prepared> {
    let mut readiness = Readiness::default();
    if manifest.directory.as_ref().is_some_and(|wanted| !enter(Path::new(wanted))) {
        readiness.fallback = Some("the home directory".to_owned());
    }
    let mut work =
        Preparation { manifest, receiver: Receiver::new(launcher), readiness, claim: None };
    let programs = loop {
        match work.attempt(cache.as_deref_mut()).await {
            Err(error) if is_full(&error) && cache.as_mut().is_some_and(|it| it.move_on()) => {}
            programs => break programs?,
        }
    };
    if let Some(cache) = cache {
        cache.expire();
    }
    let Preparation { receiver, mut readiness, claim, .. } = work;
    let is_absent = |path: &&OsString| !Path::new(path).exists();
    readiness.absent = manifest.named_files.iter().filter(is_absent).cloned().collect();
    // The relay's port is free before any rank wants it.
    drop(receiver);
    launcher.send(FromAgent::Ready(readiness));
    Ok(Prepared { programs, _claim: claim })
}

impl Preparation<'_> {
    async fn attempt(
        &mut self,
        mut cache: Option<&mut FileCache>,
    ) -> io::Result<BTreeMap<usize, Runnable>> {
        if let Some(cache) = cache.as_deref_mut()
            && self.claim.is_none()
            && !self.manifest.inputs.is_empty()
        {
            self.stage_inputs(cache).await.map_err(copy_error)?;
        }
        let mut programs = BTreeMap::new();
        for (&index, spec) in &self.manifest.programs {
            let mut program = self.runnable(spec, cache.as_deref_mut()).await?;
            if let Some(library) = &spec.mpi {
                let folder = mpi::substitute(
                    library,
                    &mut program,
                    cache.as_deref_mut(),
                    &mut self.receiver,
                );
                program.mpi_folder = Some(folder.await.map_err(copy_error)?);
            }
            if let Some(cache) = cache.as_deref_mut() {
                let warnings = libraries::supply(spec, &mut program, cache, &mut self.receiver);
                self.readiness.warnings.extend(warnings.await.map_err(copy_error)?);
            }
            if self.manifest.tries_loading {
                try_loading(&program)?;
            }
            programs.insert(index, program);
        }
        Ok(programs)
    }

    async fn stage_inputs(&mut self, cache: &mut FileCache) -> io::Result<()> {
        let trees = inputs::obtain(&self.manifest.inputs, cache, &mut self.receiver).await?;
        // The user's own directory cannot be swapped for another, but its stand-in can.
        let own = self.readiness.fallback.as_ref().map(|_| self.manifest.own_directory.clone());
        let folder = cache.folder.clone();
        let (claim, moved) =
            blocking(move || placing::place(&trees, &folder, own.as_deref())).await?;
        self.readiness.fallback = moved.or(self.readiness.fallback.take());
        self.claim = Some(claim);
        Ok(())
    }

    async fn runnable(
        &mut self,
        spec: &ProgramSpec,
        cache: Option<&mut FileCache>,
    ) -> io::Result<Runnable> {
        let original = Path::new(&spec.path);
        let name = original.file_name().unwrap_or(original.as_os_str());
        let mut program = Runnable {
            path: original.to_owned(),
            is_hosts_own: false,
            command: spec.command.clone(),
            directory: spec
                .directory
                .as_ref()
                .map(|it| absolute(self.relocate(it.into())))
                .transpose()?,
            environment: Vec::new(),
            mpi_folder: None,
        };
        match (&spec.source, cache) {
            (Source::Staged(path), _) => {
                program.path = absolute(path)?;
                // Python finds its environment by this name.
                if Path::new(&program.command[0]).is_absolute() {
                    program.command[0] = program.path.clone().into();
                }
            }
            (&Source::Copy { file, is_system, ref prefix }, Some(cache)) => {
                let is_there = is_executable(original);
                program.is_hosts_own = is_there && is_system && is_system_program(original);
                let path = program.path.clone();
                // On a shared file system it runs in place, so that it finds the files beside it.
                let is_same = blocking(move || Ok(is_there && file.content.is_at(&path)));
                if !program.is_hosts_own && !is_same.await? {
                    program.path = cache.entry(file.content, name)?;
                    let (copy, original) = (program.path.clone(), original.to_owned());
                    let wanted = vec![Wanted { file, copy, mode: 0o500, original }];
                    self.receiver.obtain(wanted).await.map_err(copy_error)?;
                }
                if let Some(prefix) = prefix.as_ref().filter(|prefix| !Path::new(prefix).exists()) {
                    self.readiness.warnings.push(format!(
                        "{name:?} runs without its environment: add --stage {}",
                        prefix.display()
                    ));
                }
            }
            _ if original.is_file() => {}
            _ => {
                program.path = program::find(name).map_err(|_| {
                    io::Error::other(format!(
                        "{} is neither there nor on PATH, and --no-stage forbids copying it",
                        original.display()
                    ))
                })?;
            }
        }
        if let Some(directory) = program.directory.as_ref().filter(|it| !it.is_dir()) {
            return Err(io::Error::other(format!(
                "--wdir {}: no such directory",
                directory.display()
            )));
        }
        program.environment = self.environment(spec, program.directory.as_deref());
        Ok(program)
    }

    fn environment(&self, spec: &ProgramSpec, directory: Option<&Path>) -> Variables {
        let mut environment = Vec::new();
        if self.manifest.directory.is_some() || directory.is_some() {
            let directory = directory.map(Path::to_owned).or(std::env::current_dir().ok());
            environment.extend(directory.map(|directory| ("PWD".into(), directory.into())));
        }
        for (name, folders) in &spec.environment.search_paths {
            prepend(&mut environment, name, split_paths(folders).map(|it| self.relocate(it)));
        }
        for (name, value) in &spec.environment.variables {
            let is_prefix = name == "VIRTUAL_ENV" || name == "CONDA_PREFIX";
            let value = if is_prefix { self.relocate(value.into()).into() } else { value.clone() };
            environment.push((name.clone(), value));
        }
        environment
    }

    /// Where something below the launcher's working directory has been staged, if the host lacks that.
    fn relocate(&self, path: PathBuf) -> PathBuf {
        let missing =
            self.manifest.directory.as_ref().filter(|_| self.readiness.fallback.is_some());
        let rest = missing.and_then(|directory| path.strip_prefix(directory).ok());
        let moved = rest.and_then(|rest| absolute(Path::new(".").join(rest)).ok());
        moved.filter(|moved| moved.exists()).unwrap_or(path)
    }
}

/// Puts `folders` before what the search path `name` has so far.
pub(super) fn prepend(
    environment: &mut Variables,
    name: &OsStr,
    folders: impl IntoIterator<Item = PathBuf>,
) {
    let known = environment.iter().rfind(|it| it.0 == name).map(|it| it.1.clone());
    let known = known.or_else(|| std::env::var_os(name)).filter(|value| !value.is_empty());
    let mut all = Vec::from_iter(folders);
    let later = known.iter().flat_map(split_paths).filter(|folder| !all.contains(folder));
    all.extend(Vec::from_iter(later));
    environment.extend(join_paths(all).ok().map(|value| (name.to_owned(), value)));
}

/// Changes directory to `wanted`, or failing that to the home directory. Returns whether it entered
/// `wanted`.
fn enter(wanted: &Path) -> bool {
    let entered = std::env::set_current_dir(wanted).is_ok();
    if !entered && let Some(home) = std::env::home_dir() {
        let _ = std::env::set_current_dir(home);
    }
    entered
}

fn try_loading(program: &Runnable) -> io::Result<()> {
    let failure = executable::diagnose(&program.path)
        .or_else(|| Trace::of(&program.path, &program.environment)?.failure());
    let name = program.command[0].display();
    failure.map_or(Ok(()), |cause| Err(io::Error::other(format!("cannot run {name}: {cause}"))))
}

fn copy_error(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot copy {error}"))
}
