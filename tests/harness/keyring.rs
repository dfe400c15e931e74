use super::*;

/// gnome-keyring, unlocked, on a session bus at the home's own address.
pub struct Keyring {
    pub service: Running,
    _bus: Running,
}

impl Keyring {
    pub fn start(home: &Home) -> Self {
        let bus = session_bus(home);
        Self { service: service(home), _bus: bus }
    }

    pub fn lock(&self, home: &Home) {
        let login = "array:objpath:/org/freedesktop/secrets/collection/login";
        ask(home, "/org/freedesktop/secrets", &["org.freedesktop.Secret.Service.Lock", login]).ok();
    }

    /// As at the next login, where the password unlocks it.
    pub fn restart(&mut self, home: &Home) {
        signal(self.service.pid(), rustix::process::Signal::KILL);
        wait_until("the keyring to die", || self.service.has_exited());
        self.service = service(home);
    }

    pub fn item_count(&self, home: &Home) -> usize {
        property(home, "Items").ok().matches("object path").count()
    }
}

fn service(home: &Home) -> Running {
    home.write("password", "password");
    let start = "exec gnome-keyring-daemon --foreground --unlock --components=secrets <password";
    let service = Running::start(home.program("sh").args(["-c", start]));
    wait_until("the keyring", || property(home, "Locked").stdout.contains("false"));
    service
}

fn property(home: &Home, name: &str) -> Finished {
    let get = ["org.freedesktop.DBus.Properties.Get", "string:org.freedesktop.Secret.Collection"];
    let path = "/org/freedesktop/secrets/collection/login";
    ask(home, path, &[get[0], get[1], &format!("string:{name}")])
}

fn ask(home: &Home, path: &str, call: &[&str]) -> Finished {
    let to = ["--session", "--print-reply", "--dest=org.freedesktop.secrets", path];
    Running::start(home.program("dbus-send").args(to).args(call)).finish()
}
