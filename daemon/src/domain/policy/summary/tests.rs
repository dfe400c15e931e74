use gatepost_proto::CallSummary;
use serde_json::{Value, json};

use crate::domain::{
    ProgramKeys, ProgramMask, Remedy,
    fuzz::{
        commands::{careful, policy},
        conditions::call,
    },
};

fn of_command(command: &str) -> CallSummary {
    let policy = policy([]);
    policy.summary(&policy.sample_command(command), None).unwrap()
}

fn words(command: &str) -> String {
    Vec::from_iter(of_command(command).commands.into_iter().map(|it| it.text)).join("; ")
}

fn of_tool(tool: &str, arguments: Value) -> Value {
    json!(policy([]).summary(&call(tool, &arguments.to_string()).unwrap(), None))
}

#[test]
fn an_operator_is_kept_only_between_the_two_programs_that_it_joins() {
    let operators = |command: &str| {
        let listed = of_command(command).commands.into_iter();
        Vec::from_iter(listed.map(|it| it.operator.unwrap_or(";".to_owned()))).join(" ")
    };
    assert_eq!(operators("make && make test | tail -5 || ls; date"), "; && | || ;");
    assert_eq!(operators("ls; cd src && make"), "; ;");
    assert_eq!(operators("ls || { make; date; }"), "; ; ;");
    assert_eq!(operators("ls | grep $(whoami)"), "; ; ;");
    assert_eq!(operators("cd missing && make || touch failed"), "; || (or)");
}

#[test]
fn a_move_names_both_of_its_ends() {
    let summary = of_tool("move_file", json!({ "source": "a", "destination": "b" }));
    assert_eq!(summary["targets"], json!(["destination: b", "source: a"]));
}

#[test]
fn everyday_commands_read_as_they_were_typed() {
    let all = "ls -la src
        rm -r test
        git push -u origin topic
        git checkout -b fix/login
        git log --oneline -5
        git reset --hard HEAD~1
        CI=1 npm run test:unit
        npm install -D vitest
        pip install requests==2.31.0
        cargo test parser --release
        make test
        grep -rn TODO src
        find . -name *.log -delete
        mkdir -p docs/api
        gh pr merge 12 --squash
        kubectl delete pod web-1 --namespace shop
        sudo apt-get install -y jq
        uv run pytest src/a.rs
        sed -n 1,20p README.md
        cat src/a.rs > out.txt
        cat src/a.rs >> out.txt
        kubectl delete deployment web -n prod
        redis-cli FLUSHALL
        ./deploy.sh staging notes.txt
        curl -sS https://a.test/items?page=2";
    let typed = |it: &str| it.replace("*.log", "'*.log'").replace("?page", "\\?page");
    let wrong =
        all.lines().map(str::trim).map(|it| (words(&typed(it)), it)).filter(|it| it.0 != it.1);
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn contents_prose_and_passwords_are_left_out() {
    let all = r#"echo hunter > notes.txt
        printf '%s' hunter | tee notes.txt
        cat > a.txt <<END\nhunter\nEND
        git commit -m hunter
        git commit -am "a hunter"
        git commit -m "$(cat <<END\nhunter\nEND\n)"
        git config user.password hunter
        git -c http.extraHeader="Authorization: hunter" fetch
        git clone https://me:hunter@a.test/r.git
        FOO=hunter make test
        env FOO=hunter make test
        export FOO=hunter
        make FOO=hunter test
        mysql -phunter shop
        mysql -u root -p hunter
        psql -c "ALTER USER a PASSWORD 'hunter'"
        psql postgres://me:hunter@db/shop
        sqlplus scott/hunter@db
        redis-cli -a hunter ping
        redis-cli AUTH hunter
        curl -u me:hunter https://a.test
        curl -H 'X-Thing: hunter' -d hunter --data-raw=hunter 'https://a.test/?a=hunter#hunter'
        curl -HX-Thing:hunter https://a.test
        docker login -u me -p hunter
        docker run -e FOO=hunter --env=BAR=hunter alpine
        gh pr create --title hunter --body hunter
        gh secret set FOO --body hunter
        aws configure set aws_secret_access_key hunter
        npm config set //r.test/:_authToken hunter
        kubectl create secret generic a --from-literal=b=hunter
        htpasswd -b users me hunter
        sshpass -p hunter ssh a.test ls
        python3 -c 'print("hunter")'
        sed -i 's/old/hunter/' README.md
        bash -lc 'FOO=hunter tool --thing hunter -x hunter'
        tool "a hunter" ghp_hunter1b2c3d4e5f6g7h8
        FOO=hunter; tool --thing=$FOO
        rabbitmqctl add_user bob hunter2
        ./deploy.sh prod Ahunter
        ./login.sh hunter
        curl https://a.test/services/T0/hunter8abcdefghijklmnop
        tool 'hunter"#;
    let told = |it: &str| json!(of_command(&it.replace("\\n", "\n"))).to_string();
    let leaks = all.lines().map(str::trim).map(told).filter(|it| it.contains("hunter"));
    assert_eq!(Vec::from_iter(leaks), [""; 0]);
}

#[test]
fn a_command_has_its_files_its_hosts_and_its_risks() {
    let summary =
        of_command("cd src && rm a.rs; curl -o b.rs https://a.test:81/x; git push -f; ls");
    assert_eq!(summary.deleted, ["/home/me/project/src/a.rs"]);
    assert!(summary.written.contains(&"/home/me/project/src/b.rs".to_owned()));
    assert_eq!(summary.hosts, ["a.test:81"]);
    let facts = summary.commands.iter();
    let facts =
        facts.map(|it| (&*it.program, it.risk.is_some(), it.writes_to_service, it.only_reads));
    assert_eq!(
        Vec::from_iter(facts),
        [
            ("rm", true, false, false),
            ("curl", false, false, false),
            ("git push", true, true, false),
            ("ls", false, false, true)
        ]
    );
}

#[test]
fn the_hosts_are_those_of_copies_and_pushes_too_and_no_bucket_is_one() {
    for (command, hosts) in [
        ("scp -P 22 README.md me@a.test:/srv", "a.test"),
        ("scp a.test:x ./a:b scp://me@b.test:2222/y", "a.test b.test:2222"),
        ("rsync -a src/ backup:copy", "backup"),
        ("docker push registry.test:5000/shop:1", "registry.test:5000"),
        ("docker image push team/shop", ""),
        ("aws s3 rm s3://shop/a.txt", ""),
        ("tool gs://shop/a.txt https://a.test/", "a.test"),
        ("curl me:hunter@a.test", "…"),
    ] {
        assert_eq!(of_command(command).hosts.join(" "), hosts, "{command}");
    }
}

#[test]
fn where_a_command_goes_stays_beside_a_secret_and_after_a_cd() {
    assert_eq!(
        words("curl -H 'Authorization: Bearer x' -X DELETE https://a.test/users/9"),
        "curl -H 'Authorization: …' -X DELETE https://a.test/users/9"
    );
    assert_eq!(words("cd ../shop && git clean -fd"), "git clean -fd (in /home/me/shop)");
    assert_eq!(of_command("git push origin main").commands[0].program, "git push");
}

#[test]
fn only_what_changes_another_machine_writes_to_a_service() {
    let writes = |command: &&str| of_command(command).commands[0].writes_to_service;
    let sent = [
        "gh pr create",
        "curl -X DELETE https://a.test",
        "npm publish",
        "kubectl apply -f a",
        "scp a b:c",
    ];
    let not = [
        "gh pr checkout 1",
        "gh pr list",
        "git stash push",
        "git push --dry-run",
        "curl -O https://a.test/a",
    ];
    assert_eq!(Vec::from_iter(sent.into_iter().chain(not).filter(writes)), sent);
}

#[test]
fn a_long_command_keeps_its_risky_part_and_says_that_it_is_cut() {
    let summary = of_command(&format!("{}rm -r src", "ls; ".repeat(200)));
    assert!(summary.is_partial && summary.commands.len() == 32);
    assert_eq!(summary.commands[31].text, "rm -r src");
}

#[test]
fn a_tool_keeps_where_it_goes_and_not_what_it_takes_there() {
    assert_eq!(
        of_tool("write_file", json!({ "path": "/srv/a.txt", "content": "hunter" })),
        json!({ "written": ["/srv/a.txt"] })
    );
    assert_eq!(
        of_tool(
            "put",
            json!({ "path": "a.md", "repo": "site", "token": "hunter", "value": "hunter" })
        ),
        json!({ "targets": ["path: a.md", "repo: site"] })
    );
    assert_eq!(
        of_tool("run_sql", json!({ "query": "DELETE FROM users WHERE a = 'hunter'" })),
        json!({ "targets": ["query: DELETE FROM users …"] })
    );
    assert_eq!(
        of_tool("open", json!({ "url": "https://a.test/x?t=hunter" })),
        json!({ "hosts": ["a.test"], "targets": ["https://a.test/x?t=…"] })
    );
}

#[test]
fn a_known_secret_is_hidden_wherever_it_stands() {
    let (policy, mut keys) = (policy([]), ProgramKeys::default());
    keys.add_referenced("crm", "hunter-01");
    let call = policy.sample_command("tool hunter-01 > hunter-01.txt");
    let mask = ProgramMask::of(&keys).unwrap();
    let summary = policy.summary(&call, mask.as_ref());
    assert!(!json!(summary).to_string().contains("hunter"), "{summary:?}");
}

#[test]
fn the_remedy_is_the_offer_unless_that_would_not_help_or_would_tell_more() {
    let policy = policy(careful());
    let conditions = |command: &str| {
        let call = policy.sample_command(command);
        match policy.remedy(&call, policy.summary(&call, None).as_ref(), None) {
            Remedy::Allow { conditions, .. } => Some(conditions.join("; ")),
            Remedy::AskedBy(_) | Remedy::None(_) => None,
        }
    };
    assert_eq!(conditions("make test").as_deref(), Some("command runs make test"));
    for command in ["git push --force", "rm -r src", "FOO=hunter make test"] {
        assert_eq!(conditions(command), None, "{command}");
    }
}
