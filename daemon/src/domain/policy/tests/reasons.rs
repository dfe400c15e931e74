//! What a question and a refusal say of a command.

use super::commands::*;
use crate::domain::{Refusal, Ruling};

#[test]
fn a_question_says_which_part_asks_and_why() {
    let why = |rules: &[&str], command: &str| {
        let policy = policy_of(rules);
        policy.why(&policy.sample_command(command)).unwrap_or_default()
    };
    let reads = &["allow shell where command reads workspace"];
    assert_eq!(why(reads, "ls; make | tail"), "`make` has no allow");
    assert_eq!(
        why(reads, "cat ../shop/a"),
        "`cat ../shop/a` reads ~/shop/a, which is outside the workspace"
    );
    assert_eq!(
        why(&["careful"], "ls && rm -rf ~"),
        "`rm -rf ~` deletes ~, which is a tree outside the workspace: the rule careful/deletion asks about that"
    );
    assert_eq!(
        why(PUSH, "ls; $A push"),
        "`$A push`: the rule \"block host/shell where command runs git push\" may cover that, since its program is computed"
    );
    assert!(why(reads, "a; b; c; d; e").ends_with("`c` has no allow; and 2 more"));
    assert_eq!(why(reads, "ls"), "");
}

#[test]
fn a_reason_names_the_gravity_of_a_deletion_and_the_surest_part() {
    let why = |rules: &[&str], command: &str| {
        let policy = policy_of(rules);
        policy.why(&policy.sample_command(command)).unwrap_or_default()
    };
    assert!(why(&["careful"], "rm -rf $A").contains("which is computed"));
    assert!(why(&["careful"], "rm -rf .git").contains("the workspace or its history"));
    let asks = &["ask shell where command runs git push"];
    assert!(
        why(asks, "./git push a; git push b; git push c; ./git push d")
            .starts_with("`git push b`: ")
    );
    assert!(why(asks, "./git push a; ./git push b").starts_with("`./git push a`: "));
    assert!(why(&["ask shell", PUSH[0]], "./git push").contains("asks about that"));
    assert!(
        why(&[], "cat $A").contains("cannot be judged")
            && why(&[], "cat src/\"$1\"").contains("computed")
    );
}

#[test]
fn a_refusal_names_its_rule_and_what_reached_the_files() {
    let name = |rule: &str, command: &str| {
        let policy = policy_of(&[rule]);
        let call = policy.sample_command(command);
        let Ruling::Refuse(Refusal::Blocked { name, .. }) =
            policy.judge_call(&call.caller, &call).1
        else {
            panic!("{rule}")
        };
        name
    };
    assert_eq!(name(PUSH[0], "git push"), "host/shell where command runs git push");
    assert_eq!(
        name("protect .env", "grep -r a ."),
        ".env, and `grep -r a .` reads ~/project, which holds .env"
    );
    assert_eq!(name("protect-writes a", "rm a"), "a from writes, and `rm a` deletes ~/project/a");
    assert_eq!(
        name("block read where path under /etc", "cat /etc/a"),
        "host/read where path under /etc, and `cat /etc/a` reads /etc/a"
    );
}
