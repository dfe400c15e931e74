//! The system calls that nothing in a sandbox may make.
//!
//! They lead past the namespaces, or into parts of the kernel that ordinary programs do without and
//! that have often had holes. Each fails with `EPERM`, which programs know from containers.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

const REFUSED: [libc::c_long; 16] = [
    // The kernel's key rings belong to the user, whatever the namespace.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    // What a ring does, such as making a socket, passes no filter.
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_delete_module,
    libc::SYS_finit_module,
    libc::SYS_init_module,
    libc::SYS_kexec_file_load,
    libc::SYS_kexec_load,
    // A handle opens a file that no mount shows.
    libc::SYS_open_by_handle_at,
    // The kernel's log tells of the whole machine.
    libc::SYS_syslog,
];

/// These put text into a terminal's input, where the person's shell would read it after the run.
const REFUSED_REQUESTS: [libc::Ioctl; 2] = [libc::TIOCSTI, libc::TIOCLINUX];

/// Others, such as `AF_VSOCK`, are not bound by a network namespace.
const SOCKET_FAMILIES: [libc::c_int; 4] =
    [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// The x32 interface of x86-64 has the same calls under numbers from this one on.
const FIRST_X32_NUMBER: u32 = 0x4000_0000;

/// Binds this thread, and all that it starts. A call by a 32-bit interface ends its process.
pub fn restrict() -> Result<(), seccompiler::Error> {
    seccompiler::apply_filter(&[refuse_x32(), program()?].concat())
}

fn program() -> Result<BpfProgram, BackendError> {
    // The kernel ignores the upper half of these arguments, so the filter must too.
    let argument =
        |at, operator, value| SeccompCondition::new(at, SeccompCmpArgLen::Dword, operator, value);
    let mut rules = BTreeMap::from(REFUSED.map(|number| (number, Vec::new())));
    for request in REFUSED_REQUESTS {
        let rule = SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, request as _)?])?;
        rules.entry(libc::SYS_ioctl).or_default().push(rule);
    }
    let is_other = SOCKET_FAMILIES.map(|family| argument(0, SeccompCmpOp::Ne, family as u64));
    let other_family = SeccompRule::new(is_other.into_iter().collect::<Result<_, _>>()?)?;
    rules.extend(
        [libc::SYS_socket, libc::SYS_socketpair].map(|it| (it, vec![other_family.clone()])),
    );

    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, architecture)?.try_into()
}

/// seccompiler compares a call's number only for equality.
fn refuse_x32() -> BpfProgram {
    let step = |code: u32, k, skipped_if_false| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skipped_if_false,
        k,
    };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, FIRST_X32_NUMBER, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
    ]
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;
    use rustix::net::{AddressFamily, SocketType, socket};

    use super::*;

    #[test]
    fn only_the_listed_families_make_a_socket() {
        let in_thread = || {
            let make = |family| socket(family, SocketType::STREAM, None).err();
            assert_eq!(make(AddressFamily::UNSPEC), Some(Errno::AFNOSUPPORT));
            restrict().unwrap();
            assert_eq!(make(AddressFamily::UNSPEC), Some(Errno::PERM));
            assert_eq!([AddressFamily::UNIX, AddressFamily::INET].map(make), [None; 2]);
        };
        std::thread::spawn(in_thread).join().unwrap();
    }
}
