//! The descriptions of APIs: fetched when they are first needed, and kept on the disk.

mod cache;
mod detours;
mod origin;
mod reader;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use gatepost_proto::{Error, Name, Places, Result};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use self::reader::{READER_OPTION, Reader, read_description};
use self::{cache::Kept, origin::Origin};
use super::credentials::Sender;
use crate::domain::description::{Damaged, Description, Navigations, ODataVersion, describe};
use crate::domain::{Definition, Digest};
use crate::runtime::on_another_thread;

const RENEW_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// How long it is believed that a service has no description, and how long a renewal that failed
/// is not repeated.
const ASK_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// The daemon's thread serves others after this many questions to the policy.
const NAMES_PER_TURN: usize = 200;

type Fetch = OnceCell<Result<Arc<Kept>>>;

/// Owns the stored descriptions. Each use reads the parts that it needs from the disk, on another
/// thread, so no description is in memory between uses.
pub struct Descriptions {
    pub places: Places,
    pub sender: Arc<Sender>,
    pub reader: Reader,
    pub labels: Mutex<HashMap<Name, Arc<LabelState>>>,
}

/// What is known of one label's fetches, until the label is forgotten.
#[derive(Default)]
pub struct LabelState {
    fetches: Mutex<HashMap<Digest, Weak<Fetch>>>,
    failed_renewals: Mutex<HashMap<&'static str, Timestamp>>,
    /// Held while a file is written, so that none appears after the label's files were removed.
    is_forgotten: Mutex<bool>,
}

impl Descriptions {
    /// The text for a model. `is_hidden` gets names such as `GET:/Books`, and what it hides is left out.
    pub async fn describe(
        &self,
        api: &Arc<Definition>,
        query: Option<&str>,
        is_hidden: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<String> {
        let origin = Origin::of(api)?;
        // The policy stays on this thread. So the text is written as if nothing more were hidden,
        // and written again if one of the names that it depends on is.
        let mut hidden = HashSet::<String>::new();
        loop {
            let label = api.label.clone();
            let query = query.map(str::to_owned);
            let known = hidden.clone();
            let write = move |description: &Description| {
                let assumed = RefCell::new(HashSet::new());
                let is_hidden = |name: &str| {
                    let is_known = known.contains(name);
                    if !is_known {
                        assumed.borrow_mut().insert(name.to_owned());
                    }
                    is_known
                };
                let text = describe(description, &label, query.as_deref(), &is_hidden)?;
                Ok((text, assumed.into_inner()))
            };
            let Some((text, assumed)) = self.read(&origin, write).await? else {
                return Ok(without_description(&api.label));
            };
            let hidden_before = hidden.len();
            for (name, count) in assumed.into_iter().zip(1..) {
                hidden.extend(is_hidden(&name).then_some(name));
                if count % NAMES_PER_TURN == 0 {
                    tokio::task::yield_now().await;
                }
            }
            if hidden.len() == hidden_before {
                return Ok(text);
            }
        }
    }

    /// What the stored `$metadata` says, however old it is. This sends nothing.
    pub async fn known_version(&self, api: &Definition) -> Option<ODataVersion> {
        let origin = Origin::metadata(&Arc::new(api.clone())).ok()?;
        let path = self.file_of(&origin);
        let key = origin.key().await.ok()?;
        on_another_thread(move || Description::open(&Kept::open(&path, key)?).ok()?.odata_version())
            .await
    }

    /// They come from `$metadata` even if an OpenAPI document describes the service, since only
    /// that says where a name leads.
    pub async fn navigations(&self, api: &Arc<Definition>) -> Result<Option<Arc<Navigations>>> {
        self.read(&Origin::metadata(api)?, |description| description.navigations().map(Arc::new))
            .await
    }

    /// Another account may see another service. What a fetch in flight brings is not kept either.
    pub fn forget(&self, label: &Name) {
        if let Some(state) = self.labels.lock().remove(label) {
            *state.is_forgotten.lock() = true;
        }
        cache::remove_all_in(&self.directory_of(label));
    }

    /// Gives `None` if the service has no description.
    async fn read<T: Send + 'static>(
        &self,
        origin: &Origin,
        work: impl Fn(&Description) -> Result<T, Damaged> + Send + Sync + 'static,
    ) -> Result<Option<T>> {
        let work = Arc::new(work);
        let read_from = |kept: Arc<Kept>| {
            let work = work.clone();
            on_another_thread(move || match kept.is_nothing() {
                true => Ok(None),
                false => work(&Description::open(&*kept)?).map(Some),
            })
        };
        let key = origin.key().await?;
        if let Ok(value) = read_from(self.current(origin, key).await?).await {
            return Ok(value);
        }
        let shared = self.state_of(&origin.api.label).join_fetch(key);
        let fetched = self.fetch(origin, key, &shared, None).await?;
        read_from(fetched).await.map_err(|Damaged| Error::internal("a new description is damaged"))
    }

    /// The stored description, unless it is due and can be renewed.
    async fn current(&self, origin: &Origin, key: Digest) -> Result<Arc<Kept>> {
        let state = self.state_of(&origin.api.label);
        // Joining first keeps a fetch that ends meanwhile from being repeated.
        let shared = state.join_fetch(key);
        let path = self.file_of(origin);
        let stored = on_another_thread(move || Kept::open(&path, key).map(Arc::new)).await;
        let failed_at = state.failed_renewals.lock().get(origin.file_name()).copied();
        match stored {
            Some(none) if none.is_nothing() && is_within(none.fetched_at, ASK_AGAIN_AFTER) => {
                Ok(none)
            }
            Some(old) if !old.is_nothing() => {
                let has_just_failed = failed_at.is_some_and(|at| is_within(at, ASK_AGAIN_AFTER));
                if has_just_failed || is_within(old.fetched_at, RENEW_AFTER) {
                    return Ok(old);
                }
                self.fetch(origin, key, &shared, Some(old)).await
            }
            _ => self.fetch(origin, key, &shared, None).await,
        }
    }

    /// Racing callers share one fetch. A service that is down may answer anything, so `old` stays
    /// unless a new description comes or a sign-in is needed.
    async fn fetch(
        &self,
        origin: &Origin,
        key: Digest,
        shared: &Fetch,
        old: Option<Arc<Kept>>,
    ) -> Result<Arc<Kept>> {
        let state = self.state_of(&origin.api.label);
        let fetch_and_keep = || async {
            let fetched = origin.fetch(&self.sender, self.reader).await;
            let has_failed =
                fetched.as_ref().map_or_else(|it| !it.needs_sign_in(), Option::is_none);
            if let Some(old) = old.filter(|_| has_failed) {
                state.failed_renewals.lock().insert(origin.file_name(), Timestamp::now());
                return Ok(old);
            }
            let kept = Arc::new(Kept::new(fetched?));
            let path = self.file_of(origin);
            let state = state.clone();
            Ok(on_another_thread(move || {
                let is_forgotten = state.is_forgotten.lock();
                if !*is_forgotten && let Err(cause) = kept.write(&path, key) {
                    tracing::warn!(%cause, "cannot store a description");
                }
                kept
            })
            .await)
        };
        // Every fetch and tool call holds this future, and few ever run it.
        shared.get_or_init(|| Box::pin(fetch_and_keep())).await.clone()
    }

    fn state_of(&self, label: &Name) -> Arc<LabelState> {
        self.labels.lock().entry(label.clone()).or_default().clone()
    }

    fn directory_of(&self, label: &Name) -> PathBuf {
        self.places.state_dir().join("descriptions").join(&**label)
    }

    fn file_of(&self, origin: &Origin) -> PathBuf {
        self.directory_of(&origin.api.label).join(origin.file_name())
    }
}

impl LabelState {
    /// A fetch that has ended is not joined, so a failure reaches only those who waited for it.
    fn join_fetch(&self, key: Digest) -> Arc<Fetch> {
        let mut fetches = self.fetches.lock();
        fetches.retain(|_, fetch| fetch.upgrade().is_some_and(|it| !it.initialized()));
        fetches.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let fetch = Arc::default();
            fetches.insert(key, Arc::downgrade(&fetch));
            fetch
        })
    }
}

/// A time in the future is from a clock that was wrong.
fn is_within(time: Timestamp, period: SignedDuration) -> bool {
    (SignedDuration::ZERO..period).contains(&Timestamp::now().duration_since(time))
}

fn without_description(label: &Name) -> String {
    format!(
        "{label} has no description: it has no OData $metadata, and its setting openapi names no \
         document. {label}_read and {label}_write still work, with the paths that you know or that \
         its answers give."
    )
}
