//! The mounts of an agent's own files.
//!
//! People keep these files behind links, often into a repository. Each mount therefore goes to
//! where the agent's path leads in the sandbox, and has what that path leads to outside.

use std::fs;
use std::path::{Component, Path, PathBuf};

use gatepost_proto::{AgentNeeds, Result};

use super::store::AgentStore;
use crate::platform::files;
use crate::platform::links::MAX_LINKS;
use crate::platform::sandbox::linux::layout::{Layout, Mount};

/// Each link in a directory of skills or the like that leads out of it is a mount.
const MAX_LINKED: usize = 200;

pub fn add(layout: &mut Layout, needs: &AgentNeeds, store: &AgentStore) -> Result<()> {
    let mut directories = Vec::from_iter(&needs.directories);
    directories.sort();
    for directory in directories {
        add_directory(layout, needs, directory, store)?;
    }
    for directory in needs.history.iter().map(|it| &it.path) {
        if let (Some(source), Some(place)) =
            (layout.resolve(directory), free_place(layout, directory))
        {
            layout.insert(place, Mount::Bound { source: source.real, is_writable: true });
        }
    }
    for copy in needs.copies.iter().filter(|copy| copy.left_at.is_none()) {
        if let Some(place) = place_of(layout, &copy.path) {
            layout.insert(place, Mount::Bound { source: copy.source.clone(), is_writable: false });
        }
    }
    let mut budget = MAX_LINKED;
    for path in &needs.read {
        let is_in_history = needs.history.iter().any(|it| path.starts_with(&it.path));
        // An earlier run may have put a link into the history that it shared.
        if path.is_symlink() && is_in_history {
            continue;
        }
        if !show(layout, path) {
            remove_mount_point(path, store);
        } else if !is_in_history {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()));
            for link in links.take(budget) {
                budget -= 1;
                show(layout, &link.path());
            }
        }
    }
    let originals =
        needs.copies.iter().map(|it| &it.path).chain(needs.sign_ins.iter().map(|it| &it.path));
    for path in originals {
        protect(layout, path);
    }
    Ok(())
}

fn add_directory(
    layout: &mut Layout,
    needs: &AgentNeeds,
    directory: &Path,
    store: &AgentStore,
) -> Result<()> {
    let source = store.directory(directory);
    files::private_dir(&source)?;
    let real = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
    let is_usable =
        directory.is_absolute() && !layout.holds_real_home(&real) && real != needs.project;
    let Some(place) = place_of(layout, directory).filter(|it| is_usable && !layout.is_reserved(it))
    else {
        let message = format!(
            "{} was not started, since the sandbox cannot give it a private {}",
            needs.name,
            directory.display()
        );
        bail!(
            InvalidRequest,
            message,
            "keep its files in a directory that is neither your home nor the project"
        );
    };
    if layout.shows(&place) && !place.exists() {
        files::private_dir(&place)?;
    }
    layout.insert(place.clone(), Mount::PrivateHome(source));
    protect(layout, directory);
    // Where the real home is granted, the private one has another path.
    if let Ok(rest) = place.strip_prefix(layout.real_home())
        && layout.home() != layout.real_home()
    {
        layout.insert(layout.home().join(rest), Mount::Link(place.clone()));
    }
    Ok(())
}

/// Shows a file or a directory read-only, and says whether it exists.
fn show(layout: &mut Layout, path: &Path) -> bool {
    let mount = match (protect(layout, path), layout.resolve(path)) {
        (Some(real), _) => Mount::Link(real),
        (None, Some(found))
            if layout.is_reserved(&found.real) || layout.holds_real_home(&found.real) =>
        {
            return true;
        }
        (None, Some(found)) if found.real.is_dir() || found.real.is_file() => {
            Mount::Bound { source: found.real, is_writable: false }
        }
        _ => return false,
    };
    if let Some(place) = free_place(layout, path) {
        // At its own path, the person's protections of files hold in it too.
        let is_at_own_path = matches!(&mount, Mount::Bound { source, .. } if *source == place);
        layout.insert(place, if is_at_own_path { Mount::Program } else { mount });
    }
    true
}

/// If a path leads into the workspace or a grant, makes it read-only there and says where.
fn protect(layout: &mut Layout, path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    match layout.mount_of(&real)? {
        // A path that a grant names exactly stays writable.
        (granted, Mount::Write) if granted != real => layout.insert(real.clone(), Mount::Protected),
        (_, Mount::Write | Mount::Protected) => {}
        _ => return None,
    }
    Some(real)
}

/// A file that was once shown has left an empty one, which the agent would find broken.
fn remove_mount_point(path: &Path, store: &AgentStore) {
    let Ok(file) = store.file(path) else { return };
    if file.read(0).is_ok() {
        let _ = file.remove();
    }
}

/// The same as [`place_of`], unless the sandbox has something of the machine's there already.
fn free_place(layout: &Layout, path: &Path) -> Option<PathBuf> {
    place_of(layout, path).filter(|place| match layout.mount_of(place) {
        None => true,
        Some((
            at,
            Mount::PrivateHome(_) | Mount::Scratch | Mount::Bound { is_writable: true, .. },
        )) => at != place,
        Some(_) => false,
    })
}

/// Where a path leads in the sandbox.
fn place_of(layout: &Layout, path: &Path) -> Option<PathBuf> {
    let mut place = PathBuf::from("/");
    let mut rest = path.to_owned();
    let mut links = 0;
    while let Some(part) = rest.components().next() {
        let mut after = PathBuf::from_iter(rest.components().skip(1));
        match part {
            Component::ParentDir => drop(place.pop()),
            Component::CurDir => {}
            _ => place.push(part),
        }
        if let Some(target) = link_at(layout, &place) {
            links += 1;
            if links >= MAX_LINKS {
                return None;
            }
            after = target.join(after);
            place.pop();
        }
        rest = after;
    }
    Some(place)
}

fn link_at(layout: &Layout, place: &Path) -> Option<PathBuf> {
    if let Some((_, Mount::Link(target))) = layout.mounts().find(|(at, _)| *at == place) {
        return Some(target.clone());
    }
    match layout.mount_of(place)? {
        (at, Mount::Bound { source, .. }) => {
            fs::read_link(source.join(place.strip_prefix(at).ok()?)).ok()
        }
        _ => fs::read_link(place).ok().filter(|_| layout.shows(place)),
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Sandbox;

    use super::*;
    use crate::platform::sandbox::linux::layout::{Outline, tests::Disk};

    /// The mounts for an agent whose directory is `user/.kit`, in the workspace `work`.
    fn mounts(files: &[&str], read: &[&str]) -> Vec<String> {
        let disk = Disk::with(&[files, &["work/file"]].concat());
        let [home, work, private_home] = ["user", "work", "private"].map(|it| disk.0.join(it));
        let mut layout = Layout::new(&Outline {
            what: "kit",
            hint: "",
            grants: &Sandbox::default(),
            workspace: Some(&work),
            home: Some(home.clone()),
            private_home: &private_home,
            config_file: &home.join(".own/config/config.toml"),
            hidden: &[home.join(".own")],
        })
        .unwrap();
        let needs = AgentNeeds::new("kit".parse().unwrap())
            .with_directories([home.join(".kit")])
            .with_read(Vec::from_iter(read.iter().map(|it| home.join(".kit").join(it))));
        add(&mut layout, &needs, &AgentStore::new(&needs, &private_home)).unwrap();
        let kind = |line: &String| line.split(['(', '{']).next().unwrap().trim().to_owned();
        disk.listed(&layout)
            .iter()
            .map(kind)
            .filter(|it| !it.starts_with("user ") && it != "work Write")
            .collect()
    }

    #[test]
    fn a_linked_directory_of_skills_brings_its_own_links_but_nothing_of_gateposts() {
        let files = [
            "dotfiles/skills/near -> ../one",
            "dotfiles/skills/own -> ../../user/.own/state",
            "dotfiles/one/skill",
            "user/.kit/skills -> ../../dotfiles/skills",
            "user/.kit/notes",
        ];
        let expected = [
            "user/.kit PrivateHome",
            "user/.kit/notes Program",
            "user/.kit/one Bound",
            "user/.kit/skills Bound",
        ];
        assert_eq!(mounts(&files, &["skills", "notes", "none"]), expected);
    }

    #[test]
    fn what_lies_in_the_workspace_is_read_only_there_and_a_link_from_there_shows_nothing() {
        let files = ["work/kit/notes", "user/.kit -> ../work/kit"];
        let expected = ["user/.kit PrivateHome", "user/.kit/notes Link", "work/kit Protected"];
        assert_eq!(mounts(&files, &["notes"]), expected);
        let files = ["work/key -> ../user/key", "user/.kit/notes -> ../../work/key"];
        assert_eq!(mounts(&files, &["notes"]), ["user/.kit PrivateHome"]);
    }
}
