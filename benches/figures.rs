//! Taking samples in turns, and printing what they come to.

use std::time::Instant;

pub fn microseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e6
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// One sample of each subject in each round. The order rotates, so that drift favours none.
pub fn interleave<S>(
    rounds: usize,
    subjects: &mut [S],
    mut sample: impl FnMut(&mut S) -> f64,
) -> Vec<Vec<f64>> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for round in 0..rounds {
        for turn in 0..subjects.len() {
            let at = (round + turn) % subjects.len();
            samples[at].push(sample(&mut subjects[at]));
        }
    }
    samples
}

/// The median, and the range of the middle half.
pub fn show(what: &str, samples: &[f64], unit: &str) {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let [low, middle, high] = [1, 2, 3].map(|quarter| sorted[sorted.len() * quarter / 4]);
    let spread = if samples.len() > 1 { format!("  ({low:.2} to {high:.2})") } else { "".into() };
    println!("{what:<56}{middle:>12.3} {unit}{spread}");
}

/// Round by round, since the machine's speed changes from one to the next.
pub fn show_ratio(what: &str, ours: &[f64], theirs: &[f64]) {
    show(what, &Vec::from_iter(ours.iter().zip(theirs).map(|(a, b)| a / b)), "times");
}
