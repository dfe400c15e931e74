//! The actions and functions of a document, each with the path at which it is called.

use std::collections::HashMap;

use super::schemas::Schemas;
use super::sets::{Rows, is_default, prefix_of, set_in};
use super::types::Types;
use super::xml::Element;
use crate::domain::description::limits::{Refusal, STEPS_OF_A_COPY, shown_name};
use crate::domain::description::literals::in_url;
use crate::domain::description::model::{
    Dialect, Field, Kind, Mark, Operation, ShapeId, Trait, Type, those_that_hold,
};

/// An operation on a base type is one of very many sets. Past this, each gets only one entry.
const MAX_REPEATED: usize = 5000;

/// An entry that is called, while the document is read.
pub struct Callable {
    pub kind: Kind,
    pub name: String,
    pub method: String,
    pub path: String,
    pub label: String,
    pub parent: Option<usize>,
    pub operation: Operation,
}

/// What an operation of some name gives.
pub struct Outcome<'a> {
    pub name: &'a str,
    pub shape: Option<ShapeId>,
    pub set: Option<&'a str>,
}

/// An action, a function, or a function import before version 4.
struct Signature {
    method: String,
    label: String,
    note: String,
    binding: Option<Type>,
    parameters: Vec<Field>,
    returns: Option<Type>,
}

pub struct Operations<'a> {
    schemas: &'a Schemas<'a>,
    /// The entries whose rows are of each type.
    rows_by_type: HashMap<ShapeId, Vec<usize>>,
    pub callables: Vec<Callable>,
    pub outcomes: Vec<Outcome<'a>>,
}

impl<'a> Operations<'a> {
    /// The entries of the operations follow those of `rows`, which learn of their own.
    pub fn read(
        schemas: &'a Schemas<'a>,
        types: &mut Types<'a>,
        rows: &mut [Rows<'a>],
    ) -> Result<Self, Refusal> {
        let mut all = Self {
            schemas,
            rows_by_type: HashMap::new(),
            callables: Vec::new(),
            outcomes: Vec::new(),
        };
        for (at, rows) in rows.iter().enumerate() {
            rows.lineage.iter().for_each(|id| all.rows_by_type.entry(*id).or_default().push(at));
        }
        let mut unbound: HashMap<&str, Vec<Signature>> = HashMap::new();
        for (name, element) in schemas.all("Action").chain(schemas.all("Function")) {
            let signature = all.signature(types, name, element);
            all.note_outcome(element, &signature);
            match signature.binding {
                Some(_) => all.bind(name, &signature, rows)?,
                None => unbound.entry(name).or_default().push(signature),
            }
        }
        let has_default = schemas.all("EntityContainer").any(|(_, it)| is_default(it));
        for (container_name, container) in schemas.all("EntityContainer") {
            let prefix = prefix_of(container, has_default);
            for import in container.all("FunctionImport").chain(container.all("ActionImport")) {
                let name = format!("{prefix}{}", import.value("Name"));
                let target = format!("{container_name}/{}", import.value("Name"));
                let own = all.signature(types, &target, import);
                let Some(imported) = import.get("Function").or(import.get("Action")) else {
                    all.import_of_version_2(&name, import, &own, types, rows)?;
                    continue;
                };
                for signature in unbound.get(&*schemas.whole_name(imported)).into_iter().flatten() {
                    all.note_outcome(import, signature);
                    let mut callable = all.callable(&name, "", signature)?;
                    if !own.label.is_empty() {
                        callable.label.clone_from(&own.label);
                    }
                    all.callables.push(callable);
                }
            }
        }
        Ok(all)
    }

    fn import_of_version_2(
        &mut self,
        name: &str,
        import: Element<'a>,
        signature: &Signature,
        types: &mut Types<'a>,
        rows: &mut [Rows<'a>],
    ) -> Result<(), Refusal> {
        self.note_outcome(import, signature);
        if signature.binding.is_some() {
            return self.bind(name, signature, rows);
        }
        let mut callable = self.callable(name, "", signature)?;
        let subject = import.get("action-for").map(|name| types.shape_named(name));
        let entry = rows.len() + self.callables.len();
        for &at in subject.and_then(|it| self.rows_by_type.get(&it)).into_iter().flatten() {
            self.schemas.steps.take(1)?;
            rows[at].set.operations.push(entry);
            callable.operation.needs_etag |=
                callable.method != "GET" && rows[at].set.traits.contains(&Trait::NeedsEtag);
        }
        self.callables.push(callable);
        Ok(())
    }

    fn bind(
        &mut self,
        name: &str,
        signature: &Signature,
        rows: &mut [Rows],
    ) -> Result<(), Refusal> {
        let Some(Type { shape: Some(shape), lists, .. }) = signature.binding else { return Ok(()) };
        let own_name = shown_name(name.rsplit('.').next().unwrap_or(name));
        for &at in self.rows_by_type.get(&shape).into_iter().flatten() {
            self.schemas.steps.take(1)?;
            let entry = rows.len() + self.callables.len();
            let subject = &mut rows[at];
            let path = if lists > 0 { &subject.set.list_path } else { &subject.set.row_path };
            let Some(path) = path else { continue };
            let mut callable = self.callable(name, &format!("{path}/"), signature)?;
            callable.kind = Kind::BoundOperation;
            callable.name = format!("{}/{own_name}", subject.name);
            callable.parent = Some(at);
            callable.operation.needs_etag = lists == 0
                && callable.method != "GET"
                && subject.set.traits.contains(&Trait::NeedsEtag);
            subject.set.operations.push(entry);
            self.callables.push(callable);
            if self.callables.len() > MAX_REPEATED {
                break;
            }
        }
        Ok(())
    }

    fn callable(
        &self,
        name: &str,
        prefix: &str,
        signature: &Signature,
    ) -> Result<Callable, Refusal> {
        let Signature { method, label, note, parameters, returns, .. } = signature;
        self.schemas.steps.take(STEPS_OF_A_COPY * (4 + parameters.len()) + prefix.len())?;
        let dialect = self.schemas.dialect;
        let name = shown_name(name);
        let path = format!("{prefix}{name}");
        let mut example_path = path.clone();
        if dialect == Dialect::OData4 && method == "GET" {
            let argument = |it: &Field| match it.name.strip_prefix('@') {
                Some(aliased) => format!("{aliased}={}", it.name),
                None => format!("{}={}", it.name, in_url(&it.of, dialect)),
            };
            let required = parameters.iter().filter(|it| it.is(Mark::Required));
            example_path += &format!("({})", Vec::from_iter(required.map(argument)).join(","));
        }
        let operation = Operation {
            note: note.clone(),
            example_path,
            parameters: parameters.clone(),
            returns: returns.clone(),
            ..Operation::default()
        };
        let method = method.clone();
        let label = label.clone();
        Ok(Callable { kind: Kind::Operation, name, method, path, label, parent: None, operation })
    }

    fn note_outcome(&mut self, element: Element<'a>, signature: &Signature) {
        self.outcomes.push(Outcome {
            name: element.value("Name"),
            shape: signature.returns.as_ref().and_then(|it| it.shape),
            set: element.get("EntitySet").map(set_in),
        });
    }

    fn signature(&self, types: &mut Types<'a>, target: &str, element: Element<'a>) -> Signature {
        let is_action_of_version_3 = self.schemas.dialect == Dialect::OData3
            && element.flag("IsSideEffecting") != Some(false);
        let (method, place) = match (element.name(), element.get("HttpMethod")) {
            ("Action", _) => ("POST", Mark::InBody),
            ("Function", _) => ("GET", Mark::InPath),
            (_, Some(method)) => (method, Mark::InQuery),
            _ if is_action_of_version_3 => ("POST", Mark::InBody),
            _ => ("GET", Mark::InQuery),
        };
        let mut declared = element.all("Parameter").filter(|it| it.value("Mode") != "Out");
        let is_bound = element.flag("IsBound").or(element.flag("IsBindable")) == Some(true);
        let binding = if is_bound { declared.next() } else { None };
        let parameters = declared.map(|it| self.parameter(types, target, it, place)).collect();
        let returns = match element.first("ReturnType") {
            Some(returned) => Some(types.of(returned.value("Type"), returned)),
            None => element.get("ReturnType").map(|name| types.of(name, element)),
        };
        let said = self.schemas.annotations(element, target);
        Signature {
            method: shown_name(&method.to_ascii_uppercase()),
            label: said.label(),
            note: said.note(),
            binding: binding.map(|it| types.of(it.value("Type"), it)),
            parameters,
            returns,
        }
    }

    fn parameter(
        &self,
        types: &mut Types<'a>,
        operation: &str,
        element: Element<'a>,
        place: Mark,
    ) -> Field {
        let name = element.value("Name");
        let said = self.schemas.annotations(element, &format!("{operation}/{name}"));
        let of = types.of(element.value("Type"), element);
        let is_required = said.get("Core", "OptionalParameter").is_none()
            && match place {
                Mark::InBody => element.flag("Nullable") == Some(false),
                Mark::InQuery => element.flag("Nullable") != Some(true),
                _ => true,
            };
        // A path cannot hold JSON, so it names a parameter of the query that does.
        let (name, place) = match place == Mark::InPath && (of.lists > 0 || of.shape.is_some()) {
            true => (format!("@{}", shown_name(name)), Mark::InQuery),
            false => (shown_name(name), place),
        };
        let marks = those_that_hold([(place, true), (Mark::Required, is_required)]);
        Field { name, label: said.label_with_note(), of, marks }
    }
}
