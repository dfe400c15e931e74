//! Describing a service whose document has 2.5 MB, and what that costs the other agents.

use std::thread;

use axum::{Router, body::Bytes};

use crate::{
    client::Client, echo, figures::*, harness::*, memory::SETTLE, neighbours::longest_wait,
    paths::Path,
};

const DOCUMENT_BYTES: usize = 2_500_000;
const FIELDS: usize = 40;
const ROUNDS: usize = 5;
const QUERY: &str = "sales order 7 with its delivery date";
const WORDS: [&str; 8] =
    ["Sales", "Order", "Delivery", "Date", "Partner", "Amount", "Plant", "Item"];

pub fn measure() {
    let documents = [
        ("OData 2", metadata("1.0", type_of_version_2), false),
        ("OData 4", metadata("4.0", type_of_version_4), false),
        ("OpenAPI in JSON", openapi_in_json(), true),
        ("OpenAPI in YAML", openapi_in_yaml(), true),
    ];
    for (kind, document, is_openapi) in documents {
        println!("{kind}, {} bytes", document.len());
        measure_one(&serve(document), is_openapi);
    }
}

/// Each round has a label of its own, since only a label's first description is fetched.
fn measure_one(root: &str, is_openapi: bool) {
    let path = Path::gatepost(&[echo::command("small", 1)]);
    let document = format!("{root}/openapi");
    for round in 0..2 * ROUNDS {
        let label = format!("erp{round}");
        let mut add = vec!["add", &label, root, "--api", "--bearer", "the-key-of-the-benchmark"];
        add.extend(is_openapi.then_some(["--openapi", &document]).into_iter().flatten());
        path.home.ok(&add);
    }
    let (mut agent, mut neighbour) = (path.agent(), path.agent());
    agent.list();
    neighbour.echo("small_0");
    let resident = || Usage(path.home.daemon_pid()).mib("RssAnon");
    let before = resident();

    let first = Vec::from_iter((0..ROUNDS).map(|round| describe(&mut agent, round, QUERY)));
    show("  The first description", &first, "ms");
    for (what, query) in [("  A later one", QUERY), ("  A later overview", "")] {
        show(what, &Vec::from_iter((0..50).map(|_| describe(&mut agent, 0, query))), "ms");
    }
    let waits = (ROUNDS..2 * ROUNDS).map(|round| {
        longest_wait(|| neighbour.echo("small_0"), || _ = describe(&mut agent, round, QUERY))
    });
    show("  A neighbour's longest wait during the first", &Vec::from_iter(waits), "ms");
    thread::sleep(SETTLE);
    show("  The idle daemon's growth, after ten such documents", &[resident() - before], "MiB");

    drop((agent, neighbour));
    path.home.ok(&["daemon", "stop"]);
    let mut agent = path.agent();
    agent.list();
    show("  The first after a restart", &[describe(&mut agent, 0, QUERY)], "ms");
}

/// In ms. It checks the answer, so that no refusal is timed as a description.
fn describe(agent: &mut Client, round: usize, query: &str) -> f64 {
    let call = json!({ "name": format!("erp{round}_describe"), "arguments": { "query": query } });
    let call = call.to_string();
    microseconds(|| assert_has(agent.request("tools/call", &call), "SalesOrder")) / 1000.0
}

/// Gives the root of a service that answers every request with the document.
fn serve(document: String) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let root = format!("http://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let document = Bytes::from(document);
    let router = Router::new().fallback(async move || document);
    thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
        })
    });
    root
}

/// The name and the label of each field of one type. No name is in two types.
fn fields(of_type: usize) -> impl Iterator<Item = (String, String)> {
    (0..FIELDS).map(move |at| {
        let words = [WORDS[at % 8], WORDS[at / 8], WORDS[of_type % 8]];
        (format!("{}{of_type}", words.concat()), words.join(" "))
    })
}

/// The two texts of each piece are joined with those of the others, until they fill a document.
fn fill(piece: impl Fn(usize) -> [String; 2]) -> [String; 2] {
    let mut whole = [String::new(), String::new()];
    for at in 0.. {
        whole.iter_mut().zip(piece(at)).for_each(|(whole, piece)| *whole += &piece);
        if whole[0].len() + whole[1].len() >= DOCUMENT_BYTES {
            break;
        }
    }
    whole
}

fn metadata(version: &str, entity_type: fn(usize) -> String) -> String {
    let set = |at| format!(r#"<EntitySet Name="SalesOrder{at}" EntityType="shop.T{at}"/>"#);
    let [types, sets] = fill(|at| [entity_type(at), set(at)]);
    format!(
        r#"<edmx:Edmx Version="{version}"><edmx:DataServices><Schema Namespace="shop">{types}
        <EntityContainer Name="C">{sets}</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>"#
    )
}

fn with_key(at: usize, properties: String) -> String {
    let key = r#"<Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.Guid"/>"#;
    format!(r#"<EntityType Name="T{at}">{key}{properties}</EntityType>"#)
}

fn type_of_version_2(at: usize) -> String {
    let property = |(name, label)| {
        format!(
            r#"<Property Name="{name}" Type="Edm.String" MaxLength="10" sap:display-format="UpperCase"
            sap:label="{label}" sap:quickinfo="The {label} of a document" sap:sortable="false"/>"#
        )
    };
    with_key(at, fields(at).map(property).collect())
}

fn type_of_version_4(at: usize) -> String {
    let property =
        |(name, _)| format!(r#"<Property Name="{name}" Type="Edm.String" MaxLength="10"/>"#);
    let annotations = fields(at).map(|(name, label)| {
        format!(
            r#"<Annotations Target="shop.T{at}/{name}">
            <Annotation Term="Common.Label" String="{label}"/></Annotations>"#
        )
    });
    with_key(at, fields(at).map(property).collect()) + &String::from_iter(annotations)
}

fn openapi_in_json() -> String {
    let [paths, schemas] = fill(|at| {
        let schema = json!({ "$ref": format!("#/components/schemas/T{at}") });
        let content = json!({ "content": { "application/json": { "schema": schema } } });
        let get =
            json!({ "summary": format!("Read sales order {at}"), "responses": { "200": content } });
        let post = json!({ "summary": format!("Create sales order {at}"), "requestBody": content });
        let property = |(name, label)| {
            (name, json!({ "type": "string", "description": format!("The {label} of a document") }))
        };
        let properties = Value::Object(fields(at).map(property).collect());
        [
            format!(r#","/SalesOrder{at}":{:#}"#, json!({ "get": get, "post": post })),
            format!(r#","T{at}":{:#}"#, json!({ "properties": properties })),
        ]
    });
    let (paths, schemas) = (&paths[1..], &schemas[1..]);
    format!(r#"{{"openapi":"3.0.3","paths":{{{paths}}},"components":{{"schemas":{{{schemas}}}}}}}"#)
}

fn openapi_in_yaml() -> String {
    let [paths, schemas] = fill(|at| {
        let path = format!(
            "  /SalesOrder{at}:
    post:
      summary: Create sales order {at}
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/T{at}'
"
        );
        let properties = String::from_iter(fields(at).map(|(name, label)| {
            format!("        {name}:\n          type: string\n          description: The {label} of a document\n")
        }));
        [path, format!("    T{at}:\n      properties:\n{properties}")]
    });
    format!("openapi: 3.0.3\npaths:\n{paths}components:\n  schemas:\n{schemas}")
}
