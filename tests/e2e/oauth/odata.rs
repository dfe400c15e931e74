//! `gatepost fetch` with an OData server that we did not write, behind a gateway like SAP's.

use std::thread;

use crate::harness::*;

struct Shop {
    home: Home,
    origin: String,
}

impl Shop {
    /// The label `erp`, whose root is this much of the service's path.
    fn under(root: &str) -> Self {
        let home = Home::new();
        let mut server = Running::start(home.program("node").arg(fixture_file("odata.js")));
        let origin = server.first_line();
        home.servers.lock().unwrap().push(server);
        let root = format!("{origin}{root}?sap-client=300");
        home.ok(&["add", "erp", &root, "--api", "--basic", "clerk:a-password-of-the-clerk"]);
        Self { home, origin }
    }

    fn start() -> Self {
        Self::under("/sap/opu/odata/shop")
    }

    fn begin(&self, path: &str, flags: &[&str]) -> Running {
        self.home.start(
            &[&["fetch", &format!("{}/sap/opu/odata/shop/{path}", self.origin)], flags].concat(),
        )
    }

    fn read(&self, path: &str) -> Value {
        parse(&self.begin(path, &[]).finish().ok())
    }

    fn approved(&self, path: &str, flags: &[&str]) -> Finished {
        let sent = self.begin(path, flags);
        self.home.approve();
        sent.finish()
    }

    fn seen(&self) -> Vec<Value> {
        items(&Web::default().get(&format!("{}/seen", self.origin)).json()).to_vec()
    }

    fn refusals(&self) -> usize {
        self.seen().iter().filter(|request| request["isRefused"] == true).count()
    }
}

#[test]
fn reads_and_paging_links_reach_the_roots_client_and_no_other() {
    let shop = Shop::start();
    assert_has(shop.begin("$metadata", &[]).finish().ok(), "EntityContainer");
    let (mut page, mut ids) = (shop.read("Books?$filter=ID gt 1&$select=ID"), Vec::new());
    while let Some(next) = page["@odata.nextLink"].as_str() {
        ids.extend(items(&page["value"]).iter().map(|book| book["ID"].clone()));
        page = parse(&shop.home.ok(&["fetch", next]));
    }
    assert_eq!(ids, [2, 3, 4, 5]);
    assert_has(shop.begin("Books?sap-client=100", &[]).finish().fails(2), "sets sap-client");
    assert_has(
        shop.begin("Books", &["-H", "sap-client: 100"]).finish().fails(2),
        "sets sap-client",
    );
}

#[test]
fn writes_etags_and_actions_work_on_one_yes_each_and_show_no_cookie() {
    let shop = Shop::start();
    let made = shop.approved("Books", &["-i", "-d", r#"{"ID":6,"title":"New"}"#]).ok();
    assert_has(&made, "HTTP 201");
    let etag = format!("If-Match: {}", string(&shop.read("Books(1)")["@odata.etag"]));
    let edit = ["-X", "PATCH", "-H", &etag, "-d", r#"{"title":"Edited"}"#];
    shop.approved("Books(1)", &edit).ok();
    assert_has(shop.approved("Books(1)", &edit).fails(1), "412");
    assert_eq!(shop.refusals(), 1);

    Web::default().get(&format!("{}/expire", shop.origin));
    assert_eq!(parse(&shop.approved("Books(2)/Shop.restock", &["-X", "POST"]).ok())["stock"], 10);
    assert_eq!(
        [shop.read("Books(1)"), shop.read("Books(6)")].map(|book| book["title"].clone()),
        ["Edited", "New"]
    );
    let told = made + &json!(shop.home.audit(&[])).to_string() + &shop.home.log();
    assert_has(&told, "sent again with a new CSRF token");
    shop.seen().iter().for_each(|request| assert_lacks(&told, &string(&request["session"])));

    let before = shop.seen().pop().unwrap();
    shop.home.ok(&["logout", "erp"]);
    shop.read("Books(1)");
    assert_ne!(shop.seen().pop().unwrap()["session"], before["session"]);
}

#[test]
fn racing_first_writes_all_get_a_token_though_the_root_lies_above_the_service() {
    let shop = Shop::under("/sap/opu");
    shop.home.ok(&["allow", "erp/POST:*"]);
    thread::scope(|scope| {
        for id in 10..22 {
            let shop = &shop;
            scope.spawn(move || {
                shop.begin("Books", &["-d", &json!({ "ID": id }).to_string()]).finish().ok()
            });
        }
    });
    assert_eq!(shop.begin("Books/$count", &[]).finish().ok(), "17");
}

#[test]
fn both_kinds_of_batch_are_judged_by_their_parts() {
    let shop = Shop::start();
    shop.home.ok(&["block", "erp/DELETE:*"]);
    let in_json = |method: &str, url: &str, body: Value| {
        let write = json!({ "id": "2", "method": method, "url": format!("/{url}"), "headers": { "content-type": "application/json" }, "body": body });
        let batch =
            json!({ "requests": [{ "id": "1", "method": "GET", "url": "/Books(1)" }, write] });
        vec!["-d".to_owned(), batch.to_string()]
    };
    let in_parts = |method: &str, url: &str, body: Value| {
        let head = "Content-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n";
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request =
            format!("{method} {url} HTTP/1.1\r\nContent-Type: application/json\r\n\r\n{body}");
        let set = format!(
            "Content-Type: multipart/mixed; boundary=set\r\n\r\n--set\r\n{head}Content-ID: 1\r\n\r\n{request}\r\n--set--"
        );
        let batch = format!(
            "--all\r\n{head}\r\nGET Books(1) HTTP/1.1\r\nAccept: application/json\r\n\r\n\r\n--all\r\n{set}\r\n--all--\r\n"
        );
        ["-H", "Content-Type: multipart/mixed; boundary=all", "-d", &batch]
            .map(str::to_owned)
            .to_vec()
    };
    for (id, batch) in [(7, &in_json as &dyn Fn(&str, &str, Value) -> Vec<String>), (8, &in_parts)]
    {
        let begin = |method, url, body| {
            shop.begin(
                "$batch",
                &Vec::from_iter(batch(method, url, body).iter().map(String::as_str)),
            )
        };
        let read = begin("GET", "Books(2)", Value::Null).finish().ok();
        ["Book 1", "Book 2"].iter().for_each(|title| assert_has(&read, title));
        assert_has(begin("DELETE", "Books(3)", Value::Null).finish().fails(4), "DELETE:");

        let write = begin("POST", "Books", json!({ "ID": id, "title": "Batched" }));
        let shown = shop.home.approvals(1)[0]["arguments"]["batch"].to_string();
        assert_eq!(shown.replace('/', ""), r#"["GET Books(1)","POST Books"]"#);
        shop.home.approve();
        write.finish().ok();
        assert_eq!(shop.read(&format!("Books({id})"))["title"], "Batched");
    }
    assert_eq!(shop.read("Books(3)")["ID"], 3);
}

#[test]
fn each_label_has_cookies_of_its_own_until_it_signs_out() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["add", "other", &mock.url("/api"), "--api", "--bearer", "fixed"]);
    mock.always(
        "/api/in",
        Act::Reply(200, vec![("set-cookie", "session=1; Path=/".into())], String::new()),
    );
    mock.always("/api/next", Act::text(200, ""));
    let cookie_of = |label| {
        home.ok(&["fetch", &mock.url("/api/next"), "--label", label]);
        mock.seen("/api/next").pop().unwrap().header("cookie").map(str::to_owned)
    };
    home.ok(&["fetch", &mock.url("/api/in"), "--label", "crm"]);
    assert_eq!([cookie_of("crm"), cookie_of("other")], [Some("session=1".to_owned()), None]);
    home.ok(&["logout", "crm"]);
    home.login(&["crm"]);
    assert_eq!(cookie_of("crm"), None);
}
