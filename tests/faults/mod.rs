//! What happens when things break. `tests/endure` runs the long forms.

mod descriptors;
mod kills;
mod limits;
mod soak;
mod stalls;
mod store;

use std::env;

fn rounds(quick: usize, long: usize) -> usize {
    if env::var_os("GATEPOST_TEST_LONG").is_some() { long } else { quick }
}

fn seeded() -> fastrand::Rng {
    let seed = env::var("GATEPOST_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("GATEPOST_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}
