//! Makes `docs/openapi` from the tables of routes and the types in their handlers' signatures.

use std::{env, fs, mem};

use axum::Json;
use axum::extract::{Request, State};
use axum::response::NoContent;
use gatepost_proto::{Error, ErrorBody, Event, VERSION, header};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::replies::{Created, EventStream, Large, Lines, Upgraded};
use super::wire::{ApiResult, Document, Parameters, Segment};
use super::{agent, control};

const CONVENTIONS: &str = "HTTP/1.1 on a Unix socket or named pipe, with any host name. An unknown \
    member of a request is refused. Later releases add members to answers, and words to their enums.";
const FETCHED_METHODS: [&str; 6] = ["get", "head", "post", "put", "patch", "delete"];

/// One row of a table of routes.
pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub handler: &'static str,
    pub description: &'static str,
    pub flags: &'static [&'static str],
}

pub struct Description {
    /// In a request, a member that may be null may also be left out.
    requests: SchemaGenerator,
    /// In an answer, it is there.
    answers: SchemaGenerator,
    paths: Value,
    /// The route that is being described.
    path: &'static str,
    operation: Value,
}

impl Description {
    fn of(title: &str, socket: &str, routes: fn(&mut Self)) -> Value {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        let mut all = Self {
            requests: settings.clone().for_deserialize().into_generator(),
            answers: settings.for_serialize().into_generator(),
            paths: json!({}),
            path: "",
            operation: json!({}),
        };
        routes(&mut all);
        // A type that is used both ways keeps a request's schema, which also holds for an answer.
        let mut schemas = all.answers.definitions().clone();
        schemas.extend(all.requests.definitions().clone());
        json!({
            "openapi": "3.1.0",
            "info": { "title": title, "version": VERSION, "description": format!("{socket} {CONVENTIONS}") },
            "paths": all.paths,
            "components": { "schemas": schemas },
        })
    }

    pub fn add<Inputs, H: Handler<Inputs>>(&mut self, route: Route, _handler: H) {
        let Route { method, path, handler, description, flags } = route;
        self.path = path;
        self.operation = json!({ "description": description.trim() });
        for flag in flags {
            self.operation[format!("x-{flag}")] = true.into();
        }
        self.respond::<ErrorBody>("default", "A failure, with its cause and its fix.");
        H::describe(self);
        let name = handler.rsplit(':').next().unwrap().trim();
        let mut operation = mem::take(&mut self.operation);
        let operations = match method {
            "any" => FETCHED_METHODS.map(|method| (method, format!("{name}_{method}"))).to_vec(),
            _ => vec![(method, name.to_owned())],
        };
        for (method, id) in operations {
            operation["operationId"] = id.into();
            self.paths[path][method] = operation.clone();
        }
    }

    fn request_schema<T: JsonSchema>(&mut self) -> Value {
        self.requests.subschema_for::<T>().into()
    }

    fn answer_schema<T: JsonSchema>(&mut self) -> Value {
        self.answers.subschema_for::<T>().into()
    }

    fn respond<T: JsonSchema>(&mut self, status: &str, description: &str) {
        let content = json!({ "application/json": { "schema": self.answer_schema::<T>() } });
        self.respond_empty(status, description)["content"] = content;
    }

    fn respond_empty(&mut self, status: &str, description: &str) -> &mut Value {
        let response = &mut self.operation["responses"][status];
        *response = json!({ "description": description });
        response
    }

    /// OpenAPI 3.1 has no word for the items of a stream.
    fn stream<T: JsonSchema>(&mut self, media_type: &str, description: &str) {
        let items =
            json!({ "schema": { "type": "string" }, "x-itemSchema": self.answer_schema::<T>() });
        self.respond_empty("200", description)["content"][media_type] = items;
    }

    fn parameter(&mut self, place: &str, name: &str, required: bool, schema: Value) {
        let parameter =
            json!({ "in": place, "name": name, "required": required, "schema": schema });
        match &mut self.operation["parameters"] {
            Value::Array(parameters) => parameters.push(parameter),
            none => *none = json!([parameter]),
        }
    }
}

/// What an argument or the result of a handler says about its route.
pub trait Part {
    fn describe(_route: &mut Description) {}
}

pub trait Handler<Inputs> {
    fn describe(route: &mut Description);
}

macro_rules! handler {
    ($($input:ident),*) => {
        impl<H: Fn($($input),*) -> F, F: Future<Output: Part>, $($input: Part),*> Handler<($($input,)*)> for H {
            fn describe(route: &mut Description) {
                $($input::describe(route);)*
                F::Output::describe(route);
            }
        }
    };
}
handler!();
handler!(A);
handler!(A, B);
handler!(A, B, C);
handler!(A, B, C, D);

impl<T> Part for State<T> {}

impl Part for Request {}

impl<T: JsonSchema> Part for Segment<T> {
    fn describe(route: &mut Description) {
        let path = route.path;
        let schema = route.request_schema::<T>();
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        for (at, name) in names.enumerate() {
            let own = schema["prefixItems"].get(at).unwrap_or(&schema);
            route.parameter("path", name, true, own.clone());
        }
    }
}

impl<T: JsonSchema> Part for Parameters<T> {
    fn describe(route: &mut Description) {
        let all: Value = T::json_schema(&mut route.requests).into();
        for (name, member) in all["properties"].as_object().unwrap() {
            // A query has no null: what is absent is left out.
            let mut schema = member["anyOf"].get(0).unwrap_or(member).clone();
            if let Some(kind) = schema["type"].get(0).cloned() {
                schema["type"] = kind;
            }
            schema["description"] = member["description"].clone();
            schema.as_object_mut().unwrap().remove("default");
            route.parameter("query", name, false, schema);
        }
    }
}

impl<T: JsonSchema, const LIMIT: usize> Part for Document<T, LIMIT> {
    fn describe(route: &mut Description) {
        let required = T::json_schema(&mut route.requests).get("required").is_some();
        route.operation["requestBody"] = json!({
            "description": format!("At most {} MiB.", LIMIT >> 20),
            "required": required,
            "content": { "application/json": { "schema": route.request_schema::<T>() } },
        });
    }
}

impl<T: Part> Part for ApiResult<T> {
    fn describe(route: &mut Description) {
        T::describe(route);
    }
}

impl<T: JsonSchema> Part for Json<T> {
    fn describe(route: &mut Description) {
        route.respond::<T>("200", "Done.");
    }
}

impl<T: JsonSchema> Part for Large<T> {
    fn describe(route: &mut Description) {
        Json::<T>::describe(route);
    }
}

impl<T: JsonSchema> Part for Created<T> {
    fn describe(route: &mut Description) {
        route.respond::<T>("201", "Made.");
    }
}

impl Part for NoContent {
    fn describe(route: &mut Description) {
        route.respond_empty("204", "Done.");
    }
}

impl Part for EventStream {
    fn describe(route: &mut Description) {
        let said =
            "Server-sent events. An item's one key is the event's name, and its value the data.";
        route.stream::<Event>("text/event-stream", said);
    }
}

impl<T: JsonSchema> Part for Lines<T> {
    fn describe(route: &mut Description) {
        route.stream::<T>("application/x-ndjson", "A line for each item.");
    }
}

impl Part for Upgraded {
    fn describe(route: &mut Description) {
        for (name, value) in [("connection", "upgrade"), ("upgrade", header::MCP_UPGRADE)] {
            route.parameter("header", name, true, json!({ "type": "string", "const": value }));
        }
        route.respond_empty("101", "From here on, a line for each MCP message.");
    }
}

impl Part for axum::response::Response {
    fn describe(route: &mut Description) {
        let text = |description: &str| json!({ "type": "string", "description": description });
        let address =
            text("Where the request goes: a URL, or LABEL/PATH for a path under an API's root.");
        route.parameter("header", header::URL, true, address);
        route.parameter("header", header::LABEL, false, text("If several cover the URL."));
        route.parameter("header", header::SESSION, false, text("The session that it belongs to."));
        let error = json!({ "application/json": { "schema": route.answer_schema::<Error>() } });
        route.operation["responses"]["default"] = json!({
            "description": "The service's answer, of any status and type. Or else an ErrorBody.",
            "headers": {
                header::UPSTREAM: { "schema": text("There if the answer is the service's.") },
                header::ERROR: { "description": "The daemon's refusal of a HEAD.", "content": error },
            },
        });
    }
}

fn check(file: &str, made: &Value) {
    let path = format!("{}/../docs/openapi/{file}", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("GATEPOST_TEST_RECORD").is_some() {
        fs::write(&path, format!("{made:#}\n")).unwrap();
    }
    let kept: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert!(
        kept == *made,
        "{file} is out of date; GATEPOST_TEST_RECORD=1 tests/run openapi writes it"
    );
}

#[test]
fn the_agent_sockets_document_is_that_of_its_routes() {
    let socket = "The socket of one profile. Whoever reaches it counts as that profile.";
    check("agent.json", &Description::of("Gatepost agent socket", socket, agent::described));
}

#[test]
fn the_control_sockets_document_is_that_of_its_routes() {
    let socket = "The owner's socket, which no agent should be given.";
    check("control.json", &Description::of("Gatepost control socket", socket, control::described));
}

#[test]
fn the_page_has_no_route_that_adds_to_the_config_or_reads_it() {
    let document = Description::of("", "", control::described);
    let paths = document["paths"].as_object().unwrap().values();
    let operations = paths.flat_map(|methods| methods.as_object().unwrap().values());
    let of_page = operations.filter(|operation| operation["x-page"] == true);
    let of_page = Vec::from_iter(of_page.map(|it| it["operationId"].as_str().unwrap()));
    assert!(of_page.contains(&"approve"));
    for kept_back in ["add", "replace", "set_sandbox", "make_rule", "change_profile", "settings"] {
        assert!(!of_page.contains(&kept_back), "{kept_back}");
    }
}
