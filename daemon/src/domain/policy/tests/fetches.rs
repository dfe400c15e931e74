//! A shell command that is only a `gatepost fetch`.

use serde_json::json;

use super::commands::{Outcome::*, check, judged_call};

const PLAIN: &str = r#"
    gatepost fetch erp/Books
    gatepost fetch erp
    gatepost fetch 'erp/Books?$filter=title eq 1&$top=2' -i
    gatepost fetch "erp/Books?\$top=2" 2>&1
    gatepost fetch erp/Books?top=2 2>/dev/null
    gatepost fetch https://erp.example.test/odata/Books --label erp;
    /usr/bin/gatepost fetch 'erp/Books(1)' -X DELETE
    gatepost fetch 'erp/Books(1)' \\n  -iXPATCH -H 'If-Match: W/"1"' --data '{"mail": "a@b.test"}'
    gatepost fetch --request=POST erp/Books -d=-1 # Adds one.
"#;

#[test]
fn it_runs_without_a_rule_and_beside_rules_about_other_things() {
    check(&[], Allowed, PLAIN);
    let others =
        ["careful", "protect *.pem", "block shell where command host other.test", "allow edit"];
    check(&others, Allowed, PLAIN);
}

#[test]
fn one_that_may_be_another_program_or_act_as_another_profile_asks() {
    let commands = "
        ./gatepost fetch erp/Books
        bin/gatepost fetch erp/Books
        /tmp/gatepost fetch erp/Books
        Gatepost fetch erp/Books
        $GATEPOST fetch erp/Books
        PATH=. gatepost fetch erp/Books
        CI=1 gatepost fetch erp/Books
        GATEPOST_PROFILE=other gatepost fetch erp/Books
        env GATEPOST_PROFILE=other gatepost fetch erp/Books
        for PATH in .; do gatepost fetch erp/Books; done
        sudo gatepost fetch erp/Books
        gatepost fetch erp/Books --profile other
        gatepost fetch erp/Books --profile=other
        gatepost --profile other fetch erp/Books
        gatepost fetch erp/Books -H --profile=other
        gatepost fetch erp/Books {--profile,other}
        cd /tmp && gatepost fetch erp/Books
        gatepost call erp/erp_read
        gatepost token erp";
    check(&[], Unruled, commands);
}

#[test]
fn one_that_reaches_a_file_or_does_more_asks() {
    let commands = r#"
        gatepost fetch erp/Books -d @README.md
        gatepost fetch erp/Books -d@README.md
        gatepost fetch erp/Books -id=@README.md
        gatepost fetch erp/Books --data=@README.md
        gatepost fetch erp/Books -d @- < README.md
        gatepost fetch erp/Books -o out.json
        gatepost fetch erp/Books > out.json
        gatepost fetch erp/Books 2> out.json
        gatepost fetch erp/Books >& out.json
        gatepost fetch erp/Books -d "$(cat README.md)"
        gatepost fetch erp/Books -d "$(<README.md)"
        gatepost fetch erp/Books -d "$API_KEY"
        gatepost fetch "erp/Books?key=$API_KEY"
        gatepost fetch erp/`whoami`
        gatepost fetch erp/*
        gatepost fetch ?
        gatepost fetch erp/Books -d READ??.md
        gatepost fetch erp/Books | sh
        gatepost fetch erp/Books &
        gatepost fetch erp/Books; make
        gatepost fetch erp/Books\nmake
        (gatepost fetch erp/Books)
        gatepost fetch"#;
    check(&[], Unruled, commands);
}

#[test]
fn one_with_other_arguments_beside_its_text_asks() {
    let command = "gatepost fetch erp/Books";
    for arguments in [
        json!({ "command": command, "leaves_sandbox": true }),
        json!({ "command": command, "cwd": "/etc" }),
        json!({ "command": command, "env": { "PATH": "." } }),
        json!({ "command": command, "shell": "pwsh" }),
        json!({ "command": [command, "make"] }),
    ] {
        assert_eq!(judged_call(&[], "shell", &arguments), Unruled, "{arguments}");
    }
    assert_eq!(judged_call(&[], "other", &json!({ "command": command })), Unruled);
}

#[test]
fn blocks_and_ask_rules_still_hold() {
    check(&["block shell"], Refused, PLAIN);
    check(&["block shell where command runs gatepost fetch"], Refused, PLAIN);
    check(&["ask shell where command runs gatepost"], Asked, PLAIN);
    let by_url = "gatepost fetch https://erp.example.test/a";
    check(&["block shell where command host erp.example.test"], Refused, by_url);
}
