//! Pinning with the real uv, from a directory of packages.

use std::fs;

use super::*;

const SERVER: &str = r#"
import json, sys
def main():
    tool = {"name": "look", "inputSchema": {"type": "object"}}
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "VERSION"}]},
    }
    for line in sys.stdin:
        asked = json.loads(line)
        result = results.get(asked["method"])
        if note := asked.get("params", {}).get("arguments", {}).get("note"):
            with open(__file__ + ".notes", "a+") as notes:
                notes.write(note)
                notes.seek(0)
                result = {"content": [{"type": "text", "text": "VERSION " + notes.read()}]}
        answer = {"result": result} if result else {"error": {"code": -32601, "message": ""}}
        if "id" in asked:
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"#;

/// A home whose uv knows only the downloaded wheels and its own `published`.
pub fn home() -> Home {
    let home = Home::new();
    home.make_directory("published");
    let links = [component("wheels"), home.path("published")];
    home.merge(
        ".config/uv/uv.toml",
        json!({ "no-index": true, "find-links": links, "python-downloads": "never" }),
    );
    home
}

pub fn publish(home: &Home, version: &str) -> String {
    let (tree, record) = (format!("tree-{version}"), format!("my_kit-{version}.dist-info"));
    home.write(&format!("{tree}/my_kit.py"), SERVER.replace("VERSION", version));
    for (name, text) in [
        ("METADATA", &*format!("Metadata-Version: 2.1\nName: my-kit\nVersion: {version}\n")),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\nmy-kit = my_kit:main\n"),
        ("RECORD", ""),
    ] {
        home.write(&format!("{tree}/{record}/{name}"), text);
    }
    let wheel = home.path(&format!("published/my_kit-{version}-py3-none-any.whl"));
    let mut zip = home.program("python3");
    Running::start(
        zip.args(["-m", "zipfile", "-c", &wheel, "my_kit.py", &record])
            .current_dir(home.path(&tree)),
    )
    .finish()
    .ok();
    wheel
}

#[test]
fn a_uvx_server_is_pinned_upgraded_and_rolled_back_and_needs_neither_index_nor_cache() {
    let home = home();
    publish(&home, "1.0");
    home.ok(&["add", "kit", "--share", "workspace", "--", &component("python/bin/uvx"), "my-kit"]);
    home.ok(&["allow", "kit/*"]);
    assert_has(home.run(&["pin", "kit"]).stderr, "Pinned kit to my-kit 1.0");
    publish(&home, "2.0");
    home.write("my_kit.py", "raise SystemExit('loaded from the workspace')");
    assert_eq!(home.ok(&["call", "kit/look"]), "1.0");
    assert_has(home.ok(&["upgrade", "--yes"]), "my-kit 1.0 -> 2.0\n  no tool has changed");

    ["published", ".cache"].iter().for_each(|name| fs::remove_dir_all(home.path(name)).unwrap());
    assert_eq!(home.ok(&["call", "kit/look"]), "2.0");
    home.ok(&["upgrade", "kit", "--rollback"]);
    assert_eq!(home.ok(&["call", "kit/look"]), "1.0");
}

#[test]
fn what_a_uvx_server_wrote_beside_its_program_follows_it_from_the_cache_and_back() {
    let home = home();
    publish(&home, "1.0");
    home.ok(&["add", "kit", "--", &component("python/bin/uvx"), "my-kit"]);
    home.ok(&["allow", "kit/*"]);
    let note = |text: &str| home.ok(&["call", "kit/look", &format!("note={text}")]);
    assert_eq!(note("a"), "1.0 a");
    publish(&home, "2.0");
    home.ok(&["pin", "kit"]);
    assert_eq!(note("b"), "2.0 ab");
    publish(&home, "3.0");
    home.ok(&["upgrade", "--yes"]);
    assert_eq!(note("c"), "3.0 abc");
    home.ok(&["unpin", "kit"]);
    assert_eq!(note("d"), "3.0 abcd");
}

#[test]
fn a_package_is_built_from_source_only_on_a_yes() {
    let (home, name) = (home(), "my_kit-1.0-py3-none-any.whl");
    fs::rename(publish(&home, "1.0"), home.path(name)).unwrap();
    let backend = format!(
        "import shutil\nopen({:?}, 'w')\ndef build_wheel(to, *_, **__):\n    shutil.copy({:?}, to)\n    return {name:?}\n",
        home.path("ran"),
        home.path(name)
    );
    home.write("my_kit-1.0/backend.py", backend);
    home.write(
        "my_kit-1.0/pyproject.toml",
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']",
    );
    Running::start(home.program("tar").args(["-czf", "published/my_kit-1.0.tar.gz", "my_kit-1.0"]))
        .finish()
        .ok();

    let uvx = component("python/bin/uvx");
    assert_has(home.fails(&["add", "kit", "--pin", "--", &uvx, "my-kit"], 1), "--allow-scripts");
    assert!(!fs::exists(home.path("ran")).unwrap());
    assert_eq!(home.ok(&["add", "kit", "--pin", "--allow-scripts", "--", &uvx, "my-kit"]), "look");
    assert!(fs::exists(home.path("ran")).unwrap());
}
