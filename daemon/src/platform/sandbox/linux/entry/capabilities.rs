//! Giving up the capabilities with which the entry has made the sandbox's network.

use std::io;

use rustix::thread::{self, CapabilitySet, CapabilitySets};

/// No program that is started afterwards can get one back, even as root.
pub fn drop_all() -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    // A security module may refuse this. The bounding set grants nothing after the step above.
    for capability in thread::capabilities(None)?.permitted.iter() {
        let _ = thread::remove_capability_from_bounding_set(capability);
    }
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    Ok(thread::set_capabilities(None, sets)?)
}
