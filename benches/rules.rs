//! What making one more rule costs, with few rules and with many.

use crate::{client::Client, echo, figures::*, harness::*, paths::Path};

const ROUNDS: usize = 15;
const RULES_IN_A_ROUND: usize = 5;

/// The label, the tool and the condition of each kind of rule. `#` stands for a rule's number.
const KINDS: [(&str, &str, &str); 2] =
    [("s0", "echo_0", "text is acme/site#"), ("host", "shell", "command runs git task#")];

struct World {
    _agent: Client,
    control: Web,
    made: usize,
    _path: Path,
}

pub fn measure() {
    for kind in KINDS {
        let mut worlds = [3000, 300].map(|rules| World::new(rules, kind));
        let samples = interleave(ROUNDS, &mut worlds, |world| {
            median((0..RULES_IN_A_ROUND).map(|_| microseconds(|| world.make(kind)) / 1000.0))
        });
        let (label, tool, _) = kind;
        show(&format!("A rule on {label}/{tool} beside 3,000"), &samples[0], "ms");
        show("  beside 300", &samples[1], "ms");
        show_ratio("  the ratio", &samples[0], &samples[1]);
    }
}

impl World {
    fn new(rules: usize, kind: (&str, &str, &str)) -> Self {
        let path = Path::gatepost(&[echo::command("echo", 1)]);
        let control = path.home.control_api();
        let mut world = Self { _agent: path.agent(), control, made: 0, _path: path };
        (0..rules).for_each(|_| world.make(kind));
        world
    }

    /// Every second rule is a block.
    fn make(&mut self, (label, tool, condition): (&str, &str, &str)) {
        self.made += 1;
        let effect = ["allow", "block"][self.made % 2];
        let conditions = [condition.replace('#', &self.made.to_string())];
        let rule =
            json!({ "effect": effect, "label": label, "pattern": tool, "conditions": conditions });
        assert_eq!(self.control.post("/v1/rules", rule).status, 201);
    }
}
