//! One turn of a real agent, in which the test plays the model.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::{
    Real,
    format::Say,
    model::{Model, Request},
};
use crate::harness::*;

pub struct Turn {
    pub agent: Real,
    model: Model,
    /// Nothing for an agent on a screen, which its terminal owns.
    process: Option<Child>,
    output: String,
    /// The request that the agent waits to have answered.
    open: Option<Request>,
    steps: usize,
}

impl Turn {
    pub fn start(agent: Real, home: &Home) -> Self {
        Self::with_flags(agent, home, &[])
    }

    pub fn with_flags(agent: Real, home: &Home, flags: &[&str]) -> Self {
        Self::headless(agent, home, flags, |command| command)
    }

    /// `adapt` may change the agent's whole command, or put it into another.
    pub fn headless(
        agent: Real,
        home: &Home,
        flags: &[&str],
        adapt: impl FnOnce(Command) -> Command,
    ) -> Self {
        Self::headless_with(Model::start(agent.format()), agent, home, flags, adapt)
    }

    pub fn headless_with(
        model: Model,
        agent: Real,
        home: &Home,
        flags: &[&str],
        adapt: impl FnOnce(Command) -> Command,
    ) -> Self {
        // A daemon that the agent starts could keep a pipe open.
        let output = home.path(&format!("tmp/{agent:?}.log"));
        let file = File::create(&output).unwrap();
        let mut command = agent.with_model(home, &model.origin);
        command.args(agent.headless()).args(flags);
        let mut command = adapt(command);
        command.process_group(0);
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        Self { agent, model, process: Some(command.spawn().unwrap()), output, open: None, steps: 0 }
    }

    pub fn on_screen(agent: Real, home: &Home, flags: &[&str]) -> (Self, Terminal) {
        Self::on_screen_as(agent, home, flags, |command| command)
    }

    pub fn on_screen_as(
        agent: Real,
        home: &Home,
        flags: &[&str],
        adapt: impl FnOnce(Command) -> Command,
    ) -> (Self, Terminal) {
        Self::on_screen_with(Model::start(agent.format()), agent, home, flags, adapt)
    }

    pub fn on_screen_with(
        model: Model,
        agent: Real,
        home: &Home,
        flags: &[&str],
        adapt: impl FnOnce(Command) -> Command,
    ) -> (Self, Terminal) {
        let mut command = agent.with_model(home, &model.origin);
        command.args(flags).args(agent.interactive());
        let mut screen = match agent {
            Real::Qwen => Terminal::in_own_group(adapt(command)),
            _ => Terminal::start(adapt(command)),
        };
        // It would send a prompt from its command line to its default model if the config is read late.
        if agent == Real::Opencode2 {
            screen.displays("scripted");
            screen.press("Go.");
            screen.displays("Go.");
            screen.press("\r");
        }
        (Self { agent, model, process: None, output: String::new(), open: None, steps: 0 }, screen)
    }

    /// The tools that the model is offered now.
    #[track_caller]
    pub fn tools(&mut self) -> Vec<String> {
        self.agent.format().tools(self.shown())
    }

    #[track_caller]
    pub fn offers(&mut self, server: &str, tool: &str) -> bool {
        self.tools().contains(&self.agent.tool(server, tool))
    }

    /// Some agents begin a turn before their servers are ready, so the model takes idle steps meanwhile.
    #[track_caller]
    pub fn await_tool(&mut self, server: &str, tool: &str) {
        wait_until(&format!("{server}/{tool} to be offered"), || {
            let is_offered = self.offers(server, tool);
            if !is_offered {
                self.say(&Say::Call("idle".to_owned(), json!({ "step": self.steps })));
            }
            is_offered
        });
    }

    /// Has the model call a server's tool, whether or not it was offered.
    #[track_caller]
    pub fn begin(&mut self, server: &str, tool: &str, arguments: Value) {
        self.say(&Say::Call(self.agent.tool(server, tool), arguments));
    }

    #[track_caller]
    pub fn begin_shell(&mut self, line: &str) {
        let (tool, arguments) = self.agent.shell(line);
        self.begin_own(tool, arguments);
    }

    #[track_caller]
    pub fn begin_own(&mut self, tool: &str, arguments: Value) {
        self.say(&Say::Call(tool.to_owned(), arguments));
    }

    /// What the model is shown of its latest call. Nothing if the agent ended the turn over it.
    pub fn try_result(&mut self) -> Option<String> {
        wait_until("the agent to come back", || self.is_back());
        self.agent.format().last_result(&self.open.as_ref()?.body)
    }

    #[track_caller]
    pub fn result(&mut self) -> String {
        self.try_result().expect("the model was shown no result")
    }

    #[track_caller]
    pub fn call(&mut self, server: &str, tool: &str, arguments: Value) -> String {
        self.begin(server, tool, arguments);
        self.result()
    }

    /// All that the model has been shown, which each request repeats.
    pub fn conversation(&mut self) -> String {
        self.shown().to_string()
    }

    /// Whether the agent waits for the model, or has exited.
    pub fn is_back(&mut self) -> bool {
        self.open = self.open.take().or_else(|| self.model.requests.try_recv().ok());
        self.open.is_some() || self.has_exited()
    }

    /// Has the model finish, and waits for the agent to exit.
    pub fn end(mut self) {
        wait_until("the agent to exit", || {
            if self.is_back() && self.open.is_some() {
                self.say(&Say::Text);
            }
            self.has_exited()
        });
    }

    fn has_exited(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.try_wait().unwrap().is_some())
    }

    #[track_caller]
    fn shown(&mut self) -> &Value {
        wait_until("the agent to ask its model", || self.is_back());
        &self.open.as_ref().expect("the agent has exited").body
    }

    #[track_caller]
    fn say(&mut self, say: &Say) {
        self.shown();
        self.steps += 1;
        // A conversation that is resumed must not get the ids of its earlier calls again.
        static IDS: AtomicUsize = AtomicUsize::new(1);
        let stream = self.agent.format().stream(say, IDS.fetch_add(1, Relaxed));
        self.open.take().unwrap().answer.send(stream).unwrap();
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(process) = &mut self.process else { return };
        let _ = kill_process_group(Pid::from_child(process), Signal::KILL);
        let _ = process.wait();
        if thread::panicking() {
            let output = fs::read_to_string(&self.output).unwrap_or_default();
            eprintln!("--- the output of {:?}\n{output:.4000}", self.agent);
        }
    }
}
