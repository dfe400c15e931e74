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

    pub fn entries(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(format!("/proc/{}/{directory}", self.0)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap()
    }

    pub fn number(&self, file: &str, field: &str) -> u64 {
        let text = self.read(file);
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap()
    }
}
