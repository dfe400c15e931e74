//! What a sandbox holds. Each limit is tried beside the same server without one.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::{
    fs::symlink,
    net::{SocketAddr, UnixListener},
};
use std::{fs, net::TcpListener, thread};

use super::*;

/// Answers the first few who connect.
fn greet(listener: UnixListener) {
    thread::spawn(move || {
        listener.incoming().take(4).for_each(|it| drop(it.unwrap().write_all(b"reached")))
    });
}

#[track_caller]
fn only_unconfined(home: &Home, tool: &str, arguments: Value) {
    assert_has(call(home, &format!("shut/{tool}"), arguments.clone()), "failed: ");
    assert_lacks(call(home, &format!("open/{tool}"), arguments), "failed: ");
}

fn pair(home: &Home, grants: &[&str]) {
    add_probe(home, "open", &[]);
    add_probe(home, "shut", &[&["--sandbox"], grants].concat());
}

#[test]
fn a_server_has_its_grants_and_no_other_file_socket_port_or_process() {
    let (home, elsewhere) = (
        Home::new().with("DISPLAY", ":7"),
        tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
    );
    let [key, note, draft] =
        [".ssh/id", "notes/a", "drafts/a"].map(|name| home.write(name, "text"));
    pair(&home, &["--read", "notes", "--write", "drafts", "--env", "OWN=hush-own"]);
    assert_eq!([&note, &draft].map(|path| on_path(&home, "shut/read", path)), ["text"; 2]);
    assert_eq!(
        (on_path(&home, "shut/write", &draft), home.read("drafts/a")),
        ("done".into(), "written".into())
    );

    symlink(&key, home.path("notes/link")).unwrap();
    let outside = elsewhere.path().join("file").display().to_string();
    for path in [&note, &outside] {
        only_unconfined(&home, "write", json!({ "path": path }));
    }
    let daemon = home.daemon_pid();
    for path in [
        key,
        outside,
        home.path("notes/link"),
        home.path("gatepost/config.toml"),
        "/etc/fstab".into(),
        format!("/proc/{daemon}/environ"),
    ] {
        only_unconfined(&home, "read", json!({ "path": path }));
    }
    for program in ["/usr/bin".to_owned(), component("bin/node"), fixture_file("probe.js")] {
        assert_eq!(on_path(&home, "shut/writable", &program), "failed: EROFS");
    }
    only_unconfined(&home, "signal", json!({ "pid": daemon }));

    let name = format!("gatepost-test-{daemon}");
    greet(UnixListener::bind(home.path("bus.sock")).unwrap());
    greet(UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap());
    for path in [home.path("bus.sock"), format!("@{name}")] {
        only_unconfined(&home, "socket", json!({ "path": path }));
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || drop(listener.accept()));
    only_unconfined(&home, "port", json!({ "port": port }));

    let variable = |label: &str, name: &str| {
        call(&home, &format!("{label}/variable"), json!({ "name": name }))
    };
    assert_eq!(
        [variable("open", "DISPLAY"), variable("shut", "DISPLAY"), variable("shut", "OWN")],
        [":7", "unset", "hush-own"]
    );
    let command_lines = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|it| fs::read(it.ok()?.path().join("cmdline")).ok());
    assert_lacks(
        String::from_utf8_lossy(&command_lines.flatten().collect::<Vec<u8>>()),
        "hush-own",
    );
}

#[test]
fn gateposts_own_files_and_the_machines_sockets_stay_hidden_under_a_granted_home() {
    let home = Home::new();
    home.run_with(&["secret", "set", "word"], "hush").ok();
    home.write("run/keep", "");
    greet(UnixListener::bind(home.path("run/ssh-agent")).unwrap());
    greet(UnixListener::bind(home.path("run/database")).unwrap());
    pair(&home, &["--write", ".", "--write", "run/database"]);
    assert_eq!(on_path(&home, "shut/write", &home.path("new")), "done");
    for name in ["gatepost/config.toml", "gatepost/state/store.db", "store.key"] {
        only_unconfined(&home, "read", json!({ "path": home.path(name) }));
        assert_has(on_path(&home, "shut/write", &home.path(name)), "failed: ");
    }
    for name in ["gatepost", "store.key", "run"] {
        assert_eq!(on_path(&home, "shut/rename", &home.path(name)), "failed: EBUSY");
    }
    assert_has(on_path(&home, "shut/socket", &home.path("gatepost/run/control.sock")), "failed: ");
    only_unconfined(&home, "socket", json!({ "path": home.path("run/ssh-agent") }));
    assert_eq!(on_path(&home, "shut/socket", &home.path("run/database")), "reached");
    assert_eq!(on_path(&home, "shut/own_socket", "/tmp/own"), "own");

    // An edit replaces the file, while the server runs on.
    home.ok(&["profile", "add", "later"]);
    only_unconfined(&home, "read", json!({ "path": home.path("gatepost/config.toml") }));
}

/// What holds depends on the kernel, and the manual says both.
#[test]
fn a_socket_that_is_opened_later_under_a_grant_is_refused_where_landlock_can_and_else_from_the_next_start()
 {
    let home = Home::new();
    home.make_directory("work");
    pair(&home, &["--read", "work"]);
    greet(UnixListener::bind(home.path("work/late")).unwrap());
    let ask = "import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))";
    let landlock: i32 =
        Running::start(home.program("python3").args(["-c", ask])).finish().ok().parse().unwrap();
    assert_eq!(
        on_path(&home, "shut/socket", &home.path("work/late")),
        if landlock >= 9 { "failed: EACCES" } else { "reached" }
    );
    home.ok(&["daemon", "stop"]);
    only_unconfined(&home, "socket", json!({ "path": home.path("work/late") }));
}

#[test]
fn the_private_home_lasts_until_the_label_is_removed_and_tmp_does_not() {
    let home = Home::new();
    add_probe(&home, "shut", &["--sandbox"]);
    add_probe(&home, "other", &["--sandbox"]);
    let kept = call(&home, "shut/variable", json!({ "name": "HOME" })) + "/kept";
    assert_eq!(
        [&*kept, "/tmp/passing"].map(|path| on_path(&home, "shut/write", path)),
        ["done"; 2]
    );
    assert!(!fs::exists(home.path("kept")).unwrap() && !fs::exists("/tmp/passing").unwrap());
    assert_eq!(on_path(&home, "other/read", &kept), "failed: ENOENT");

    home.ok(&["daemon", "stop"]);
    assert_eq!(
        [&*kept, "/tmp/passing"].map(|path| on_path(&home, "shut/read", path)),
        ["written", "failed: ENOENT"]
    );
    home.ok(&["remove", "shut"]);
    assert!(!fs::exists(home.path("gatepost/servers/shut")).unwrap());
}

#[test]
fn a_link_that_the_server_leaves_for_its_next_start_leads_nowhere() {
    let home = Home::new();
    let (secret, note) = (home.write("secrets/key", "hush"), home.write("deep/notes/a", "text"));
    add_probe(&home, "shut", &["--sandbox"]);
    call(
        &home,
        "shut/link",
        json!({ "path": home.path("deep"), "target": format!("/oldroot{}", home.path("secrets")) }),
    );
    home.ok(&["sandbox", "shut", "--read", "deep/notes"]);
    assert_eq!(
        [&note, &secret].map(|path| on_path(&home, "shut/read", path)),
        ["text", "failed: ENOENT"]
    );
    assert!(!fs::exists(home.path("secrets/notes")).unwrap());

    home.ok(&["daemon", "stop"]);
    fs::remove_dir_all(home.path("deep/notes")).unwrap();
    symlink(home.path("secrets"), home.path("deep/notes")).unwrap();
    assert_has(
        begin(&home, "shut/read", json!({ "path": home.path("deep/notes/key") })).finish().fails(1),
        "is now a link",
    );
}

#[test]
fn each_workspace_gets_its_own_sandbox_and_the_home_is_not_taken_for_one() {
    let home = Home::new();
    let [one, two, key] = ["one/file", "two/file", ".ssh/id"].map(|name| home.write(name, name));
    add_probe(&home, "shut", &["--sandbox", "--share", "workspace"]);
    let from = |directory: &str, tool: &str, path: &str| {
        Running::start(
            home.command(&["call", tool, &format!("path={path}")])
                .current_dir(home.path(directory)),
        )
        .finish()
        .ok()
    };
    assert_eq!(
        [from("one", "shut/read", "file"), from("one", "shut/read", &two)],
        ["one/file", "failed: ENOENT"]
    );
    assert_eq!(
        [from("two", "shut/write", &two), from("two", "shut/read", &one)],
        ["done", "failed: ENOENT"]
    );
    assert_eq!(from("", "shut/read", &key), "failed: ENOENT");
    assert_has(home.ok(&["logs", "shut"]), "holds your whole home");
}

#[test]
fn a_runtime_and_an_install_in_the_home_are_there_without_the_settings_beside_them() {
    let home = Home::new();
    let node = fs::canonicalize(component("bin/node")).unwrap();
    home.write_program(
        ".nvm/versions/node/v24/bin/node",
        format!("#!{}\n. {}\n", "/bin/sh", home.path(".nvm/versions/node/v24/lib/start")),
    );
    home.write(".nvm/versions/node/v24/lib/start", format!("exec {} \"$@\"\n", node.display()));
    let token = home.write(".nvm/versions/node/v24/etc/npmrc", "hush");
    let script = home.write_program(
        "kit/node_modules/probe/main.mjs",
        "#!/usr/bin/env node\n".to_owned() + &fs::read_to_string(fixture_file("probe.js")).unwrap(),
    );

    home.make_directory(".local/bin");
    symlink("../../kit/node_modules/probe/main.mjs", home.path(".local/bin/probe")).unwrap();
    let path = [
        home.path(".local/bin"),
        home.path(".nvm/versions/node/v24/bin"),
        home.env["PATH"].clone(),
    ]
    .join(":");
    let home = home.with("PATH", &path);
    home.ok(&[
        "add",
        "shut",
        "--sandbox",
        "--read",
        node.ancestors().nth(2).unwrap().to_str().unwrap(),
        "--",
        "probe",
    ]);
    home.ok(&["allow", "shut/*"]);
    assert_eq!(
        [on_path(&home, "shut/read", &token), on_path(&home, "shut/write", &script)],
        ["failed: ENOENT", "failed: EROFS"]
    );
}

#[test]
fn no_sandbox_outlives_its_daemon_for_long() {
    let home = Home::new();
    let kit = Fixture::new(&home, "kit", &["--stubborn"]);
    let journal = home.write("kit.journal", "");
    kit.try_add(&home, "kit", &["--sandbox", "--write", &journal]).ok();
    let processes = || {
        let lines = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|it| fs::read_to_string(it.ok()?.path().join("cmdline")).ok());
        lines.filter(|line| line.contains(&journal)).count()
    };
    assert_eq!(processes(), 2, "bubblewrap and the server");
    home.kill_daemon();
    home.ok(&["daemon", "start"]);
    wait_until("the next daemon to end them", || processes() == 0);
    home.ok(&["allow", "kit/*"]);
    home.ok(&["call", "kit/echo"]);
    home.ok(&["daemon", "stop"]);
    wait_until("them to end with the daemon", || processes() == 0);
}
