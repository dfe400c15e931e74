//! What must hold of our parsers for any input. `tests/scripts/fuzz` searches with libFuzzer, and the tests
//! here mutate the same seeds. An input that was found to fail becomes a line of `seeds/`.

pub use crate::{
    domain::fuzz::{commands, conditions, requests, roots},
    mcp::fuzz::envelopes,
    oauth::fuzz::replies,
};

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index, test_runner::*};

    /// Each seed, and then the seeds with runs of bytes replaced by runs of other seeds.
    fn holds(check: fn(&[u8]), seeds: &'static str) {
        let seeds = Vec::from_iter(seeds.lines().map(str::as_bytes));
        seeds.iter().for_each(|seed| check(seed));
        let config = Config {
            cases: 3000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        };
        let splices = vec((any::<[Index; 3]>(), 0..4usize, 0..12usize), 1..4);
        let result = TestRunner::new(config).run(&(any::<Index>(), splices), |(seed, splices)| {
            let mut input = seed.get(&seeds).to_vec();
            for ([at, donor, from], cut, length) in splices {
                let (at, donor) = (at.index(input.len() + 1), donor.get(&seeds));
                let run = donor[from.index(donor.len())..].iter().take(length).copied();
                input.splice(at..input.len().min(at + cut), run);
            }
            check(&input);
            Ok(())
        });
        result.unwrap();
    }

    #[test]
    fn a_message_is_refused_or_passes_unchanged() {
        holds(super::envelopes, include_str!("../seeds/envelopes.txt"));
    }

    #[test]
    fn a_reply_gives_a_usable_token_or_an_error_without_secrets() {
        holds(super::replies, include_str!("../seeds/replies.txt"));
    }

    #[test]
    fn a_condition_reads_back_and_the_index_hides_no_rule_that_may_apply() {
        holds(super::conditions, include_str!("../seeds/conditions.txt"));
    }

    #[cfg(unix)]
    #[test]
    fn no_command_hides_a_blocked_one_or_has_an_offer_that_covers_harm() {
        holds(super::commands, include_str!("../seeds/commands.txt"));
    }

    #[test]
    fn a_damaged_push_or_mutation_is_no_read_and_its_question_is_json() {
        holds(super::requests, include_str!("../seeds/requests.txt"));
    }

    #[test]
    fn what_a_root_covers_stays_under_it_however_a_service_reads_it() {
        holds(super::roots, include_str!("../seeds/roots.txt"));
    }
}
