//! Looking up where the paths in a call lead, for the conditions that are about them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::domain::arguments::path::{self, Place};
use crate::domain::{Call, Policy};
use crate::platform::{links, spelling::resolve_leniently};
use crate::runtime::{PATH_DEADLINE, offload, use_path};

/// A directory that a block names, and the other place that it leads to now.
struct Moved {
    named: PathBuf,
    now: PathBuf,
}

/// The same call with its paths as they are now. One that cannot be followed in time stays unknown,
/// and so cannot be judged.
pub async fn looked_up(call: Arc<Call>, policy: &Policy) -> Arc<Call> {
    let read = call.clone();
    let paths = offload(call.params.bytes(), move || read.arguments.paths()).await;
    let places: HashMap<String, Place> = match paths.first() {
        Some(first) => {
            let directory = Path::new(first).with_file_name("");
            let blocked = policy.blocked_directories(&call);
            let look = move |_: &Path| {
                let moved = moved_among(blocked);
                let with_place = |text: String| place(text.as_ref(), &moved).map(|it| (text, it));
                paths.into_iter().filter_map(with_place).collect()
            };
            use_path(&directory, PATH_DEADLINE, look).await.unwrap_or_default()
        }
        None => HashMap::new(),
    };
    Arc::new(Call { arguments: call.arguments.with_places(places), ..(*call).clone() })
}

/// A directory that cannot be followed is still blocked by its name, and where it led before.
fn moved_among(directories: Vec<PathBuf>) -> Vec<Moved> {
    // Many blocks lie side by side, and one look at a parent then serves them all.
    let mut parents = HashMap::<PathBuf, Option<PathBuf>>::new();
    let mut follow = |named: &Path| {
        let parent = parents
            .entry(named.parent()?.to_owned())
            .or_insert_with_key(|parent| resolve_leniently(parent).ok());
        let own = parent.as_ref()?.join(named.file_name()?);
        if own.is_symlink() { resolve_leniently(&own).ok() } else { Some(own) }
    };
    let moved = directories.into_iter().filter_map(|named| {
        follow(&named).filter(|now| *now != named).map(|now| Moved { named, now })
    });
    moved.collect()
}

fn place(path: &Path, moved: &[Moved]) -> Option<Place> {
    let lexical = path::lexical(path);
    let mut readings = Vec::new();
    for spelt in [path].into_iter().chain((lexical != path).then_some(&*lexical)) {
        let (exact, lenient) = (links::resolve(spelt).ok()?, resolve_leniently(spelt).ok()?);
        let is_elsewhere = path::as_composed(&exact) != path::as_composed(&lenient);
        readings.extend([lenient].into_iter().chain(is_elsewhere.then_some(exact)));
    }
    readings.dedup();
    let as_blocked = |reading: &PathBuf| {
        let within = moved.iter().filter_map(|it| Some((it, reading.strip_prefix(&it.now).ok()?)));
        Vec::from_iter(within.map(|(moved, rest)| moved.named.join(rest)))
    };
    let mut names = Vec::from_iter(readings.iter().flat_map(as_blocked));
    names.push(lexical);
    Some(Place { is_directory: readings[0].is_dir(), readings, names })
}
