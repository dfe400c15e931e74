//! Looking up where the paths in a call lead and what its commands do, for the rules about those.

use std::{path::Path, sync::Arc};

use crate::domain::{Call, Policy, arguments::Findings, effects::Site};
use crate::platform::{
    disk::{RealDisk, temporary_directories},
    links,
};
use crate::runtime::{PATH_DEADLINE, offload, use_path};

/// The same call with the disk as it is now. What cannot be looked up in time stays unknown, and so
/// cannot be judged.
pub async fn looked_up(call: Arc<Call>, policy: &Policy) -> Arc<Call> {
    let (lookup, read) = (policy.lookup_for(&call), call.clone());
    let (first, lookup) =
        offload(call.params.bytes(), move || (lookup.first_path(&read), lookup)).await;
    let read = call.clone();
    let look = move |_: &Path| {
        let workspace = read.caller.workspace.as_deref();
        let disk = RealDisk::new(&lookup.guards, workspace);
        lookup.run(
            &read,
            Site {
                disk: &disk,
                home: links::home(),
                workspace,
                temporary: temporary_directories(),
            },
        )
    };
    let found = match first {
        Some(directory) => use_path(&directory, PATH_DEADLINE, look).await.ok(),
        None => None,
    };
    let arguments = found.unwrap_or_else(|| call.arguments.with_findings(Findings::default()));
    Arc::new(Call { arguments, ..(*call).clone() })
}
