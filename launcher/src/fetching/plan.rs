//! Deciding where each fetched file goes.
//!
//! A host's word is not trusted. A path is built from one plain name at a time, below a folder that
//! was checked to be no link, and files are put in place by renaming, which follows none.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::files::{ContentId, Snapshot, at_path, resolve, stays_within};
use crate::wire::{Kind, ResultEntry};

#[derive(Default)]
pub(super) struct Plan {
    /// By host.
    pub downloads: Vec<Vec<Download>>,
    pub warnings: Vec<String>,
    pub problems: Vec<String>,
}

pub(super) struct Download {
    /// Its index in the host's listing.
    pub entry: usize,
    pub content: ContentId,
    pub mode: u32,
    pub destination: PathBuf,
}

/// What one host has under a name.
struct Version {
    host: usize,
    entry: usize,
    kind: Kind,
    is_new: bool,
}

struct Planner<'a> {
    plan: Plan,
    hosts: &'a [String],
    before: &'a Snapshot,
    /// The names that files are to get.
    taken: HashSet<PathBuf>,
}

impl Plan {
    /// Makes the folders and the links, and lists the files to download.
    pub fn make(
        roots: &[PathBuf],
        before: &Snapshot,
        hosts: &[String],
        listings: Vec<Vec<ResultEntry>>,
    ) -> Plan {
        let mut plan = Plan::default();
        plan.downloads.resize_with(hosts.len(), Vec::new);
        for (index, root) in roots.iter().enumerate() {
            if !listings.iter().flatten().any(|entry| entry.root == index) && !before.has_new(root)
            {
                plan.warnings.push(format!("no host has {} to fetch", root.display()));
            }
        }
        let roots = Vec::from_iter(roots.iter().map(|root| resolve(root)));
        let mut planner = Planner { plan, hosts, before, taken: HashSet::new() };
        let mut versions = BTreeMap::new();
        for (host, listing) in listings.into_iter().enumerate() {
            planner.sort_out(host, listing, &roots, &mut versions);
        }
        planner.taken.extend(versions.keys().cloned());
        for (path, versions) in versions {
            planner.settle(&path, versions);
        }
        planner.plan
    }
}

impl Planner<'_> {
    /// Makes a host's folders, and files the rest of its entries under their names here.
    fn sort_out(
        &mut self,
        host: usize,
        listing: Vec<ResultEntry>,
        roots: &[PathBuf],
        versions: &mut BTreeMap<PathBuf, Vec<Version>>,
    ) {
        let mut folders = HashMap::<(usize, PathBuf), PathBuf>::new();
        for (entry, ResultEntry { root, path, kind, is_new }) in listing.into_iter().enumerate() {
            let relative = PathBuf::from(path);
            let local = match (relative.parent(), relative.file_name()) {
                (Some(parent), Some(name)) => {
                    folders.get(&(root, parent.to_owned())).map(|folder| folder.join(name))
                }
                _ => roots.get(root).filter(|_| relative.as_os_str().is_empty()).cloned(),
            };
            let Some(local) = local else { continue };
            match &kind {
                Kind::Folder => match self.make_folder(&local, host) {
                    Ok(made) => _ = folders.insert((root, relative), made),
                    Err(error) => self.plan.problems.push(at_path(&local)(error).to_string()),
                },
                Kind::Link(target) if !is_safe_link(&relative, target) => {
                    if !is_at(&kind, &local) {
                        self.plan.warnings.push(format!(
                            "{} on {} is a link to {target:?}, which is not fetched, and is left out",
                            shown(&local),
                            self.hosts[host]
                        ));
                    }
                }
                _ => versions.entry(local).or_default().push(Version { host, entry, kind, is_new }),
            }
        }
    }

    fn make_folder(&mut self, path: &Path, host: usize) -> io::Result<PathBuf> {
        let can_be = |path: &Path| !path.symlink_metadata().is_ok_and(|it| !it.is_dir());
        let mut made = path.to_owned();
        if !can_be(path) {
            made = other_name(path, &self.hosts[host], can_be);
            self.warn_of_clash(path, &made, host);
        }
        fs::create_dir_all(&made).map(|()| made)
    }

    /// What the job wrote replaces what was here before it. Nothing else replaces anything.
    fn settle(&mut self, path: &Path, mut versions: Vec<Version>) {
        let local = path.symlink_metadata().ok();
        let is_local_new = local.is_some() && self.before.is_new(path);
        let any_is_new = versions.iter().any(|version| version.is_new);
        if any_is_new || is_local_new {
            versions.retain(|version| version.is_new);
        }
        let mut is_free = local.is_none_or(|local| any_is_new && !is_local_new && !local.is_dir());
        let mut seen: Vec<Kind> = Vec::new();
        let mut is_replaced = false;
        for version in versions {
            if seen.iter().any(|kind| is_alike(kind, &version.kind)) {
                continue;
            }
            seen.push(version.kind.clone());
            if !is_replaced && is_at(&version.kind, path) {
                is_free = false;
            } else if std::mem::take(&mut is_free) {
                is_replaced = true;
                self.save(version, path.to_owned());
            } else {
                let other = other_name(path, &self.hosts[version.host], |other| {
                    !self.taken.contains(other)
                        && (other.symlink_metadata().is_err() || is_at(&version.kind, other))
                });
                self.warn_of_clash(path, &other, version.host);
                self.taken.insert(other.clone());
                self.save(version, other);
            }
        }
    }

    fn save(&mut self, Version { host, entry, kind, .. }: Version, destination: PathBuf) {
        match kind {
            Kind::File { content, mode } => {
                self.plan.downloads[host].push(Download { entry, content, mode, destination });
            }
            Kind::Link(target) => {
                if let Err(error) = make_link(&target, &destination) {
                    self.plan.problems.push(at_path(&destination)(error).to_string());
                }
            }
            Kind::Folder => {}
        }
    }

    fn warn_of_clash(&mut self, path: &Path, other: &Path, host: usize) {
        self.plan.warnings.push(format!(
            "{} differs between hosts: that of {} is kept as {}",
            shown(path),
            self.hosts[host],
            shown(other)
        ));
    }
}

fn is_safe_link(relative: &Path, target: &OsStr) -> bool {
    let depth = relative.components().count().checked_sub(1);
    depth.is_some_and(|depth| stays_within(Path::new(target), depth))
}

fn is_alike(one: &Kind, other: &Kind) -> bool {
    match (one, other) {
        (Kind::File { content, .. }, Kind::File { content: other, .. }) => content == other,
        _ => one == other,
    }
}

fn is_at(kind: &Kind, path: &Path) -> bool {
    match kind {
        Kind::File { content, .. } => content.is_at(path),
        Kind::Link(target) => fs::read_link(path).is_ok_and(|own| own == *target),
        Kind::Folder => false,
    }
}

fn make_link(target: &OsStr, path: &Path) -> io::Result<()> {
    let make = |link: &Path| std::os::unix::fs::symlink(target, link);
    Ok(tempfile::Builder::new().make_in(path.parent().unwrap_or(path), make)?.persist(path)?)
}

/// The first of `NAME.HOST`, `NAME.HOST.2` and so on that `will_do`.
fn other_name(path: &Path, host: &str, will_do: impl Fn(&Path) -> bool) -> PathBuf {
    let name = |number: u64| {
        let mut name = path.as_os_str().to_owned();
        name.push(if number == 1 { format!(".{host}") } else { format!(".{host}.{number}") });
        PathBuf::from(name)
    };
    (1..).map(name).find(|name| will_do(name)).expect("the numbers do not run out")
}

/// A path as the user would write it, and safe to print.
fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).to_string_lossy().replace(char::is_control, "\u{fffd}")
}
