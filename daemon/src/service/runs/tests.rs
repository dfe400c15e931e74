use std::fs::{self, File};

use gatepost_proto::ErrorCode;

use super::*;
use crate::service::testing::{Rig, failure, name};

/// A request for a run without a sandbox, and the lock that its caller holds.
fn locked_request(rig: &Rig, id: &str) -> (NewRun, File) {
    let path = rig.runs.places.run_lock_file(&name(id));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let lock = File::create(path).unwrap();
    lock.lock().unwrap();
    let directory = rig.directory.path().to_owned();
    let request = NewRun::new(name(id), name("default"), directory, vec!["true".to_owned()]);
    (request.with_no_sandbox(true), lock)
}

#[tokio::test]
async fn of_two_racing_runs_with_one_id_one_begins_and_keeps_its_files() {
    let rig = Rig::new("");
    rig.rules.load().await.unwrap();
    let (request, _lock) = locked_request(&rig, "a");
    let (one, other) = tokio::join!(rig.runs.begin(request.clone()), rig.runs.begin(request));
    let refusals = Vec::from_iter([one, other].into_iter().filter_map(|it| Some(it.err()?.code)));
    assert_eq!(refusals, [ErrorCode::InvalidRequest]);
    assert!(RunFiles::of(&rig.runs.places, &name("a")).unwrap().read().unwrap().is_some());
    assert!(rig.runs.beginning.lock().is_empty());
}

#[tokio::test]
async fn runs_that_are_being_planned_count_towards_the_limit() {
    let rig = Rig::new("");
    rig.runs.beginning.lock().extend((0..MAX_RUNS).map(|at| name(&format!("run{at}"))));
    let (request, _lock) = locked_request(&rig, "a");
    assert_eq!(failure(rig.runs.begin(request).await).code, ErrorCode::LimitReached);
}
