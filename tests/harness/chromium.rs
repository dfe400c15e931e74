use std::env;

use super::*;

/// A real browser, through `fixtures/browser.js`.
pub struct Chromium {
    driver: Option<Running>,
    steps: usize,
}

impl Chromium {
    pub fn at(home: &Home, url: &str) -> Self {
        components::require_components("Chromium");
        let path = env::var_os("PATH").unwrap();
        let program =
            env::split_paths(&path).map(|dir| dir.join("chromium")).find(|it| it.exists());
        let program = program.expect("chromium is missing; tests/run installs it");
        let mut driver = home.program("node");
        driver.arg(fixture_file("browser.js")).arg(program).env_remove("DBUS_SESSION_BUS_ADDRESS");
        let mut chromium = Self { driver: Some(Running::start(&mut driver)), steps: 0 };
        chromium.step(json!(["tab", url]));
        chromium
    }

    #[track_caller]
    pub fn step(&mut self, step: Value) -> Value {
        let driver = self.driver.as_mut().unwrap();
        driver.feed(&format!("{step}\n"));
        let mut answer = wait_for(&step.to_string(), || {
            assert!(!driver.has_exited(), "the browser is gone");
            let stdout = driver.stdout();
            stdout.split_inclusive('\n').nth(self.steps).filter(|it| it.ends_with('\n')).map(parse)
        });
        self.steps += 1;
        assert!(answer["error"].is_null(), "{step}: {:.3000}", string(&answer["error"]));
        answer["value"].take()
    }

    /// Waits until an element that matches the selector is visible and holds the text.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        self.step(json!(["sees", selector, text]));
    }

    #[track_caller]
    pub fn click(&mut self, button: &str) {
        self.step(json!(["click", "button", button]));
    }

    #[track_caller]
    pub fn go_to(&mut self, view: &str) {
        self.step(json!(["click", "link", view]));
    }

    #[track_caller]
    pub fn press(&mut self, key: &str) {
        self.step(json!(["press", key]));
    }

    #[track_caller]
    pub fn read(&mut self, expression: &str) -> Value {
        self.step(json!(["read", expression]))
    }

    /// Presses Tab until the control whose label or text starts so has the focus.
    #[track_caller]
    pub fn tab_to(&mut self, start: &str) {
        let name =
            "(({ ariaLabel, textContent }) => ariaLabel ?? textContent)(document.activeElement)";
        let is_reached = (0..200).any(|_| {
            string(&self.read(name)).starts_with(start) || {
                self.press("Tab");
                false
            }
        });
        assert!(is_reached, "Tab never reaches {start}");
    }

    /// Leaves a picture in the directory that `GATEPOST_TEST_PICTURES` names, if that is set.
    pub fn picture(&mut self, name: &str) {
        if let Ok(directory) = env::var("GATEPOST_TEST_PICTURES") {
            self.step(json!(["screenshot", format!("{directory}/{name}.png")]));
        }
    }

    pub fn text(&mut self, selector: &str) -> String {
        string(&self.read(&format!("document.querySelector({}).textContent", json!(selector))))
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let faults = (!std::thread::panicking()).then(|| self.step(json!(["faults"])));
        // The end of its input closes the browser, which a kill would leave behind.
        self.driver.take().map(Running::finish);
        faults.into_iter().for_each(|faults| assert_eq!(faults, json!([])));
    }
}
