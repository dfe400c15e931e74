//! The quick and the long form of a search.

use std::env;

pub fn rounds(quick: usize, long: usize) -> usize {
    if env::var_os("GATEPOST_TEST_LONG").is_some() { long } else { quick }
}

pub fn seeded() -> fastrand::Rng {
    let seed = env::var("GATEPOST_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("GATEPOST_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}
