//! Giving a program the shared libraries that it has on the launcher's machine.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::cache::FileCache;
use super::preparation::{Runnable, prepend};
use super::receiving::{Receiver, Wanted};
use crate::executable::Trace;
use crate::files::blocking;
use crate::wire::{Library, ProgramSpec};

/// Fetches those that this host's loader does not find, and puts them first on the program's search
/// path. Returns warnings.
pub(super) async fn supply(
    spec: &ProgramSpec,
    program: &mut Runnable,
    cache: &mut FileCache,
    receiver: &mut Receiver<'_>,
) -> io::Result<Vec<String>> {
    let others = spec.also_loads.iter().map(PathBuf::from);
    let own = (!program.is_hosts_own).then(|| program.path.clone());
    let executables = Vec::from_iter(own.into_iter().chain(others));
    if spec.libraries.is_empty() || executables.is_empty() {
        return Ok(Vec::new());
    }
    let mut supplied = BTreeSet::new();
    // What a library needs in turn shows only once it is there.
    loop {
        let (executables, offered) = (executables.clone(), spec.libraries.clone());
        let environment = program.environment.clone();
        let lacking = blocking(move || Ok(lacking(&executables, &offered, &environment))).await?;
        let (mut wanted, mut warnings) = (Vec::new(), Vec::new());
        for index in lacking {
            let Library { name, file, .. } = &spec.libraries[index];
            if !supplied.insert(index) {
                warnings.push(format!("the program's own search path leads to another {name:?}"));
                continue;
            }
            let copy = cache.entry(file.content, name)?;
            prepend(
                &mut program.environment,
                "LD_LIBRARY_PATH".as_ref(),
                copy.parent().map(Into::into),
            );
            wanted.push(Wanted { file: *file, copy, mode: 0o500, original: name.into() });
        }
        if wanted.is_empty() {
            return Ok(warnings);
        }
        receiver.obtain(wanted).await?;
    }
}

fn lacking(
    executables: &[PathBuf],
    offered: &[Library],
    environment: &[(OsString, OsString)],
) -> BTreeSet<usize> {
    let mut lacking = BTreeSet::new();
    for trace in executables.iter().filter_map(|path| Trace::of(path, environment)) {
        for (name, found) in &trace.libraries {
            let Some(index) = offered.iter().position(|it| it.name == *name) else { continue };
            let will_do = |path: &Path| {
                let Library { is_system, file, .. } = &offered[index];
                (*is_system && !trace.is_too_old(path)) || file.content.is_at(path)
            };
            if !found.as_deref().is_some_and(will_do) {
                lacking.insert(index);
            }
        }
    }
    lacking
}
