use std::fs;

/// What a process uses, as Linux tells it.
pub struct Usage(pub u64);

impl Usage {
    /// A line of its status, such as `VmRSS` or `VmHWM`.
    pub fn mib(&self, field: &str) -> f64 {
        self.number("status", field) as f64 / 1024.0
    }

    pub fn descriptors(&self) -> usize {
        self.entries("fd").len()
    }

    pub fn wake_ups(&self) -> u64 {
        let of = |thread: &String| {
            // A thread may end meanwhile.
            let status =
                fs::read_to_string(format!("/proc/{}/task/{thread}/status", self.0)).ok()?;
            number_in(&status, "voluntary_ctxt_switches")
        };
        self.entries("task").iter().filter_map(of).sum()
    }

    pub fn entries(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(format!("/proc/{}/{directory}", self.0)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap()
    }

    pub fn number(&self, file: &str, field: &str) -> u64 {
        number_in(&self.read(file), field).unwrap()
    }
}

fn number_in(text: &str, field: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}
