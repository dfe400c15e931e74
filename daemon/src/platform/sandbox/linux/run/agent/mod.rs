//! An agent's own files in the sandbox of a run: its settings, its history and its sign-in.

mod history;
mod mounts;
mod private_file;
mod sign_in;
mod store;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

use gatepost_proto::{AgentNeeds, CopiedFile, Result};
use sign_in::Moment;
use store::AgentStore;
use watch::Writes;

use crate::platform::files;
use crate::platform::sandbox::linux::layout::Layout;
use crate::runtime::{PATH_DEADLINE, use_path};

const MAX_SETTINGS_BYTES: u64 = 64 << 20;

/// Fills the agent's private directories, and adds them and the person's files for it to the layout.
pub fn show(layout: &mut Layout, needs: &AgentNeeds, private_home: &Path) -> Result<()> {
    let store = AgentStore::new(needs, private_home);
    mounts::add(layout, needs, &store)?;
    for copy in needs.copies.iter().filter(|copy| copy.left_at.is_some()) {
        let give = || store.file(&copy.path)?.replace(&std::fs::read(&copy.source)?);
        give().map_err(|cause| store.unusable(&copy.path, &cause))?;
    }
    for sign_in in &sign_in::with_earlier_ones(&needs.sign_ins, &store) {
        sign_in::reconcile(sign_in, &store, Moment::Start)
            .map_err(|cause| store.unusable(&sign_in.path, &cause))?;
    }
    for mixed in &needs.mixed_history {
        // The agent works without its earlier conversations.
        if let Err(cause) = history::copy_in(mixed, &needs.project, &store) {
            tracing::warn!("cannot copy the history in {}: {cause}", mixed.path.display());
        }
    }
    Ok(())
}

/// Carries each refresh of a sign-in to the other side as soon as it is written. It never ends.
pub async fn keep_sign_ins_alike(needs: AgentNeeds, private_home: PathBuf) {
    if needs.sign_ins.is_empty() {
        return std::future::pending().await;
    }
    let store = AgentStore::new(&needs, &private_home);
    let writes = Writes::new();
    loop {
        let sign_ins = needs.sign_ins.clone();
        let own_store = store.clone();
        let watcher = writes.watcher();
        let step = move |_: &Path| {
            let mut is_settled = true;
            for sign_in in &sign_ins {
                // The watch comes first, so that no write falls between the two.
                is_settled &= watcher.add(&sign_in.path, &own_store);
                is_settled &= sign_in::reconcile(sign_in, &own_store, Moment::During).is_ok();
            }
            is_settled
        };
        let is_settled = use_path(&needs.sign_ins[0].path, PATH_DEADLINE, step).await;
        writes.next(is_settled.unwrap_or(false)).await;
    }
}

/// Takes from a run that has ended what is to outlast it. It gives notes for the person.
pub fn finish_agent(needs: &AgentNeeds, private_home: &Path) -> Vec<String> {
    let store = AgentStore::new(needs, private_home);
    let mut notes = Vec::new();
    for sign_in in &needs.sign_ins {
        let name = &needs.name;
        let path = sign_in.path.display();
        match sign_in::reconcile(sign_in, &store, Moment::During) {
            Ok(sign_in::State::Shared) => {}
            Ok(sign_in::State::OnlyInside) => notes.push(format!(
                "{name} signed in inside, which holds only for runs in this project; sign in \
                 without gatepost run to be signed in everywhere"
            )),
            Err(cause) => notes.push(format!(
                "cannot bring {path} up to date: {cause}; the next run here tries again, or sign {name} in anew"
            )),
        }
    }
    for copy in &needs.copies {
        // Without it, the agent only asks its first questions again.
        let _ = keep_as_left(copy, &store);
    }
    for mixed in &needs.mixed_history {
        notes.extend(history::copy_out(mixed, &needs.project, &store));
    }
    notes.extend(needs.history.iter().flat_map(|it| history::remove_links(it, &needs.read)));
    notes.dedup();
    notes
}

fn keep_as_left(copy: &CopiedFile, store: &AgentStore) -> io::Result<()> {
    let Some(left_at) = &copy.left_at else { return Ok(()) };
    let content = store.file(&copy.path)?.read(MAX_SETTINGS_BYTES)?;
    let _turn = store::take_turn()?;
    files::replace(left_at, &content).map_err(io::Error::other)
}
