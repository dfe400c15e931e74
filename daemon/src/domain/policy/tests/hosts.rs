//! Rules against the hosts that logins, copies and pushes name.

use super::commands::{Outcome::*, *};

const BLOCK: &[&str] = &["block shell where command host b.test"];

#[test]
fn the_host_of_a_login_follows_its_last_at_sign() {
    check(
        BLOCK,
        Refused,
        "ssh a.test/x@b.test
        ssh 'ssh://a.test#@b.test'
        ssh -J a.test/x@b.test a.test
        mosh -p 60001 a.test/x@b.test
        sftp -P 22 a.test/x@b.test
        sftp me@b.test:dir
        ssh-copy-id -i key.pub me@b.test
        curl b.test/@scope/pkg",
    );
    check(BLOCK, Asked, "ssh -J b.test,me@a.test a.test");
    check(BLOCK, Unruled, "ssh b.test/x@a.test \n curl a.test/@b.test \n sftp -P 22 a.test");
    let offered = ["offered shell where command runs ssh and command host a.test"];
    check(&offered, Allowed, "ssh me@a.test");
    check(&offered, Unruled, "ssh a.test/x@b.test");
}

#[test]
fn a_block_on_a_host_finds_it_in_the_settings_of_ssh() {
    check(
        BLOCK,
        Refused,
        "ssh -oHostName=b.test a.test
        ssh -o 'hostname = b.test' a.test
        ssh -W b.test:22 a.test
        scp -o ProxyJump=me@b.test README.md a.test:dir
        rsync -e 'ssh -o HostName=b.test' README.md a.test:dir",
    );
    check(BLOCK, Asked, "ssh -o ProxyCommand='nc %h %p' a.test \n ssh -o \"$1\" a.test");
    check(BLOCK, Unruled, "ssh -o BatchMode=yes a.test");
}

#[test]
fn a_block_on_a_host_finds_it_in_copies_and_pushes() {
    check(
        BLOCK,
        Refused,
        r#"scp README.md b.test:dir
        scp README.md "b.test:$1"
        scp 'me@B.test:*.txt' .
        scp scp://me@b.test:2222/a .
        rsync -a --delete src/ b.test:copy
        rsync b.test::module .
        rsync rsync://b.test/module .
        docker image push "b.test:5000/shop:$1"
        podman push shop docker://b.test/shop"#,
    );
    check(BLOCK, Asked, "scp README.md \"$1\" \n docker push \"$1/shop\"");
    check(
        BLOCK,
        Unruled,
        "scp ./b.test:a a.test:b.test
        scp README.md me@[::1]:a
        rsync -a --out-format '%t: %n' src/ copy/
        docker push team/b.test",
    );
}

#[test]
fn a_remote_source_is_not_read_here_but_its_name_still_asks() {
    let policy = policy_of(&[]);
    for command in ["scp a.test:a .", "rsync a.test:x/a .", "aws s3 cp s3://shop/a ."] {
        let summary = policy.summary(&policy.sample_command(command), None).unwrap();
        assert_eq!(summary.read, [""; 0], "{command}");
        assert_eq!(summary.written, ["/home/me/project/a"], "{command}");
    }
    check(&["careful"], Asked, "aws s3 cp s3://shop/.env - \n scp a.test:.env .");
    check(&["protect *.csv"], Asked, "scp a.test:x/a.csv /tmp/b.txt");
}

#[test]
fn a_script_that_may_be_a_download_may_still_hold_the_commands_own_text() {
    check(PUSH, Asked, "echo 'git push' > a.sh; scp a.test:a.sh /tmp/; sh a.sh");
}
