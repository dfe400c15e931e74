//! What can be said of an agent as plain data.

use std::path::PathBuf;

use super::folders::Folders;
use crate::agents::Host;

/// What Gatepost knows of one agent, from its maker's documentation or source.
pub struct Facts {
    /// It is stored in `adoption.json` and names the agent's profile, so it never changes.
    pub name: &'static str,
    /// Other names that the command line takes for it.
    pub aliases: &'static [&'static str],
    /// The names of its program, if it has one for the terminal.
    pub programs: &'static [&'static str],
    /// The npm packages that have that program.
    pub packages: &'static [&'static str],
    /// Where its own settings are. That it exists shows that the agent is installed.
    pub directory: fn(&Folders) -> PathBuf,
    /// The files there that may hold servers. The first is made if none exists.
    pub files: &'static [&'static str],
    /// A variable that names one file to read in their place.
    pub file_variable: Option<&'static str>,
    /// The person's files with servers that are somewhere else.
    pub other_files: fn(&Folders) -> Vec<PathBuf>,
    /// Whether those are no place for a new entry while its own directory exists.
    pub prefers_first_file: bool,
    /// The agent in whose first file it also finds servers to start.
    pub borrows_from: Option<Host>,
    /// Whether it may copy its file to a new place, and from then on read only the copy.
    pub moves_its_file: bool,
    /// The files with servers that a team keeps in a project.
    pub project_files: &'static [&'static str],
    /// The files that a team keeps there for another agent, and whose servers it starts too.
    pub foreign_project_files: &'static [&'static str],
    /// Whether its files of servers also hold its other settings.
    pub has_settings_beside_servers: bool,
    /// Further files in its directory whose settings bear on servers.
    pub settings: &'static [&'static str],
    /// The same in a project.
    pub project_settings: &'static [&'static str],
    /// Whether one of those is for a single person, so that an allow there gives a team nothing.
    pub has_personal_project_settings: bool,
    /// Where an administrator's settings are on Linux, macOS and Windows.
    pub system_directory: Option<[&'static str; 3]>,
    /// The files of settings there.
    pub system_settings: &'static [&'static str],
    /// The variables that move those files, in the same order.
    pub system_variables: &'static [&'static str],
    /// The file in each directory under `extensions`, whose servers it merges with the person's.
    pub extension_file: Option<&'static str>,
    pub plugins: Option<Plugins>,
    /// The key of its table of servers.
    pub table: &'static str,
    /// Whether it merges entries of one name in different files, key by key.
    pub merges_entries: bool,
    pub form: Form,
    /// Whether it saves an entry's program or URL in a table `transport`.
    pub nests_transport: bool,
    /// Whether the table `oauth` of an entry holds its own sign-in, and no settings.
    pub keeps_sign_in_in_entry: bool,
    /// Whether a new entry must say that all tools are wanted.
    pub needs_tool_list: bool,
    /// Whether a server gets only the variables that its entry names in `env_vars`.
    pub passes_only_named_variables: bool,
    /// The keys of an entry that only this agent has, and that it applies to Gatepost's entry too.
    pub own_keys: &'static [&'static str],
    /// The key of a program's directory. Without one the agent chooses the directory.
    pub cwd_key: Option<&'static str>,
    pub syntax: Syntax,
    /// Whether it fills in the variables of a project's file as it does those of the person's.
    pub fills_in_projects: bool,
    /// A variable that it fills in with the project's directory.
    pub project_variable: Option<&'static str>,
    /// What an entry writes for the open folder, if the agent does not start servers there.
    pub open_folder: Option<&'static str>,
    /// A variable that it sets for the commands that it runs, and that a person's terminal lacks.
    pub shell_variable: Option<&'static str>,
    pub timeout: Timeout,
    /// A variable with its timeout for a call in milliseconds, which the servers that it starts inherit.
    pub timeout_variable: Option<&'static str>,
    /// The seconds after which it gives up on a call by default, if a call could wait that long for its person.
    pub short_timeout: Option<u32>,
    /// Whether it answers a server that asks for roots. Nothing where that is not known for every version.
    pub gives_roots: Option<bool>,
    /// Whether it starts the person's own servers in the project that is open.
    pub starts_in_project: bool,
    /// What it puts before and after a server's name, in its name for one of that server's tools.
    pub around_name: [&'static str; 2],
    /// What ends a server's name in an allow. The allow also covers a longer name that starts so.
    pub allow_separator: &'static str,
    /// Its lists of tools, of which the first that names a tool decides.
    pub tool_lists: &'static [ToolList],
    /// Whether it may run a tool that no list names without asking.
    pub runs_the_rest: bool,
    pub handover: Handover,
    /// Other lists in its settings that go by a server's name or by what it runs.
    pub server_lists: &'static [&'static [&'static str]],
}

/// How a plugin that brings servers is known.
pub struct Plugins {
    /// A directory beside its file of servers.
    pub marker: &'static str,
    /// The name of that file.
    pub file: &'static str,
    /// The variable that stands for the plugin's directory.
    pub variable: &'static str,
}

/// How an entry names a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// By `command`, `args` and `env`.
    Plain,
    /// The same, with this as its `type`.
    Typed(&'static str),
    /// By one list `command`, and `environment`.
    CommandList,
}

/// How an entry names a variable.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    None,
    /// `${NAME}`.
    Braced,
    /// `${NAME}` or `$NAME`.
    Shell,
    /// All that a shell expands, commands included.
    FullShell,
    /// `${env:NAME}`.
    Env,
    /// `${env:NAME}` or `${workspaceFolder}`.
    EnvOrWorkspace,
    /// Those, `${input:ID}` and the other variables of an editor.
    Editor,
    /// `{env:NAME}` or `{file:PATH}`.
    BareBraces,
    /// For a file whose agent is not known.
    Any,
}

/// What the key `timeout` of an entry means.
#[derive(Clone, Copy, PartialEq)]
pub enum Timeout {
    Ignored,
    CallSeconds,
    CallMilliseconds,
    /// The same, but one of under a second is ignored.
    CallMillisecondsFromOneSecond,
    /// It holds for the server's start as well as for a call.
    AnyMilliseconds,
    StartSeconds,
}

#[derive(Clone, Copy)]
pub struct ToolList {
    pub meaning: Meaning,
    /// The way to it from the top of an entry, or of a file of settings.
    pub keys: &'static [&'static str],
    /// A list in an entry has the server's own names. One in the settings has the agent's.
    pub is_in_entry: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Refused,
    Asked,
    Allowed,
    /// The agent sees no other tool, and none if the list is empty.
    Only,
    /// The same, but an empty list keeps all.
    OnlyIfAny,
}

/// How the agent is told to leave the asking to Gatepost.
#[derive(Clone, Copy, PartialEq)]
pub enum Handover {
    /// No file can tell it that without lifting a refusal.
    None,
    /// By `*` in its list of allowed tools.
    All,
    /// By each tool's name in that list.
    Each,
    /// By edits that its own module works out.
    Special,
}

impl Meaning {
    pub const fn in_entry(self, keys: &'static [&'static str]) -> ToolList {
        ToolList { meaning: self, keys, is_in_entry: true }
    }

    pub const fn in_settings(self, keys: &'static [&'static str]) -> ToolList {
        ToolList { meaning: self, keys, is_in_entry: false }
    }
}

pub const DISABLED_TOOLS: ToolList = Meaning::Refused.in_entry(&["disabledTools"]);
pub const EXCLUDE_TOOLS: ToolList = Meaning::Refused.in_entry(&["excludeTools"]);
pub const ONLY_TOOLS: ToolList = Meaning::Only.in_entry(&["tools"]);

/// The plainest way to do each thing, so that a module says only how its agent differs.
pub const USUAL: Facts = Facts {
    name: "",
    aliases: &[],
    programs: &[],
    packages: &[],
    prefers_first_file: false,
    borrows_from: None,
    moves_its_file: false,
    foreign_project_files: &[],
    has_settings_beside_servers: true,
    has_personal_project_settings: false,
    system_variables: &[],
    extension_file: None,
    plugins: None,
    nests_transport: false,
    keeps_sign_in_in_entry: false,
    needs_tool_list: false,
    passes_only_named_variables: false,
    project_variable: None,
    open_folder: None,
    shell_variable: None,
    timeout_variable: None,
    allow_separator: "__",
    directory: |folders| folders.home.clone(),
    files: &[],
    file_variable: None,
    other_files: |_| Vec::new(),
    project_files: &[],
    settings: &[],
    project_settings: &[],
    system_directory: None,
    system_settings: &[],
    table: "mcpServers",
    merges_entries: false,
    form: Form::Plain,
    own_keys: &[],
    cwd_key: Some("cwd"),
    syntax: Syntax::None,
    fills_in_projects: true,
    timeout: Timeout::Ignored,
    short_timeout: None,
    gives_roots: Some(false),
    starts_in_project: true,
    around_name: ["", "__"],
    tool_lists: &[],
    runs_the_rest: false,
    handover: Handover::None,
    server_lists: &[],
};
