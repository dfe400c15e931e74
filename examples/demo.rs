//! The main job in a scratch home: sign in to the sample server, attach it, approve a call.

use std::{
    env,
    error::Error,
    io::{self, IsTerminal},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use gatepost_client::{Control, proto::Places};
use gatepost_sample::Sample;
use tempfile::TempDir;
use tokio::{net::TcpListener, runtime::Runtime};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let demo = Demo { program: build()?, home: tempfile::tempdir()? };
    let control = Control::at(Places::under(demo.home.path()).control_socket()?);
    let url = format!("{}/mcp", serve_sample()?);

    println!("\n# A sample MCP server runs at {url}, behind OAuth.");
    finish(demo.start(&["add", "notes", &url], false)?)?;

    println!("\n# Sign in once, for every agent. The demo stands in for your browser.");
    let login = demo.start(&["login", "notes"], false)?;
    let consent = wait_for(|| Ok(control.pending()?.consents.pop()))?;
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    runtime()?.block_on(async { browser.get(&consent.url).send().await })?.error_for_status()?;
    finish(login)?;
    finish(demo.start(&["tools"], false)?)?;

    println!("\n# An agent calls a tool. Nothing runs until you say so.");
    let attended = io::stdin().is_terminal() && io::stderr().is_terminal();
    let mut call = demo.start(&["call", "notes/add_note", "text=Hello from Gatepost"], attended)?;
    if attended {
        // A no is as good an ending as a yes.
        call.wait()?;
    } else {
        let approval = wait_for(|| Ok(control.pending()?.approvals.pop()))?;
        println!("\n# There is no terminal to ask at, so the demo answers for you.");
        finish(demo.start(&["pending"], false)?)?;
        finish(demo.start(&["approve", &approval.id], false)?)?;
        finish(call)?;
    }
    println!("\n# That is all. The scratch daemon is stopped and its home deleted.");
    Ok(())
}

struct Demo {
    program: PathBuf,
    home: TempDir,
}

impl Demo {
    fn start(&self, args: &[&str], attended: bool) -> Result<Child> {
        let quoted =
            |arg: &&str| if arg.contains(' ') { format!("'{arg}'") } else { arg.to_string() };
        println!("$ gatepost {}", args.iter().map(quoted).collect::<Vec<_>>().join(" "));
        let stdin = if attended { Stdio::inherit() } else { Stdio::null() };
        Ok(self.command().args(args).stdin(stdin).spawn()?)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().starts_with("GATEPOST_") {
                command.env_remove(name);
            }
        }
        command
            .env("GATEPOST_HOME", self.home.path())
            .env("GATEPOST_KEY_FILE", self.home.path().join("store.key"))
            .env("BROWSER", "true");
        command
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.command().args(["daemon", "stop"]).output();
    }
}

/// Cargo builds no programs for an example. Naming the examples too keeps the same features on,
/// so that nothing is compiled twice.
fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--quiet", "--bins", "--examples"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    // Build scripts watch some of the variables that cargo sets for a program that it runs.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|set| name.to_string_lossy().starts_with(set))
        {
            cargo.env_remove(name);
        }
    }
    finish(cargo.args((!cfg!(debug_assertions)).then_some("--release")).spawn()?)?;
    let examples = env::current_exe()?.with_file_name("");
    Ok(examples.with_file_name(format!("gatepost{}", env::consts::EXE_SUFFIX)))
}

fn serve_sample() -> Result<String> {
    let runtime = runtime()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let origin = format!("http://{}", listener.local_addr()?);
    let router = Sample::new(&origin).router();
    thread::spawn(move || runtime.block_on(async { axum::serve(listener, router).await }));
    Ok(origin)
}

fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

fn finish(mut child: Child) -> Result<()> {
    let status = child.wait()?;
    if status.success() { Ok(()) } else { Err(format!("that command failed: {status}").into()) }
}

fn wait_for<T>(look: impl Fn() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(30);
    while Instant::now() < deadline {
        if let Some(found) = look()? {
            return Ok(found);
        }
        thread::sleep(Duration::from_millis(50));
    }
    Err("nothing came to wait for an answer".into())
}
