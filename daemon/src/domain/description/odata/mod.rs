//! Reading `$metadata`, in OData 2, 3 and 4.

mod operations;
mod reach;
mod schemas;
mod sets;
#[cfg(test)]
mod tests;
mod types;
mod xml;

use encoding_rs::UTF_8;

use self::{operations::Operations, reach::Reach, schemas::Schemas, types::Types, xml::Document};
use super::limits::{MAX_DOCUMENT_BYTES, Refusal, shown_name};
use super::model::{Entry, Field, Heading, Summary};
use super::stored::Writer;

/// Gives the bytes of a [`Description`](super::Description).
pub fn read_metadata(bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
    if bytes.len() > MAX_DOCUMENT_BYTES {
        return Err(Refusal::TooLarge);
    }
    let document = Document::parse(&UTF_8.decode(bytes).0)?;
    let schemas = Schemas::of(&document);
    let mut types = Types::read(&schemas)?;
    let mut all_rows = sets::read(&schemas, &mut types)?;
    let Operations { callables, outcomes, .. } =
        Operations::read(&schemas, &mut types, &mut all_rows)?;
    let reach = Reach::new(&types, &all_rows, schemas.steps);
    let navigations = reach.navigations(&outcomes)?;
    let targets: Vec<_> = all_rows.iter().map(|it| reach.targets(it)).collect::<Result<_, _>>()?;

    let mut writer = Writer::default();
    for (mut rows, targets) in all_rows.into_iter().zip(targets) {
        rows.set.targets = targets;
        let heading = Heading {
            kind: rows.kind,
            name: &rows.name,
            method: "GET",
            path: &rows.path,
            label: &rows.label,
            group: "",
            parent: rows.parent,
        };
        let fields = rows.lineage.iter().flat_map(|id| &types.shapes[*id].fields);
        writer.add(heading, &Entry::Set(rows.set), fields.flat_map(words_of))?;
    }
    for callable in callables {
        let heading = Heading {
            kind: callable.kind,
            name: &callable.name,
            method: &callable.method,
            path: &callable.path,
            label: &callable.label,
            group: "",
            parent: callable.parent,
        };
        let words =
            Vec::from_iter(callable.operation.parameters.iter().flat_map(words_of)).join(" ");
        writer.add(heading, &Entry::Operation(callable.operation), [&*words].into_iter())?;
    }
    // A document that used up its steps has been read only in part.
    schemas.steps.take(0)?;
    writer.finish(&summary(&schemas, &types), &types.shapes, &navigations)
}

fn words_of(field: &Field) -> [&str; 2] {
    [&field.name, &field.label]
}

fn summary(schemas: &Schemas, types: &Types) -> Summary {
    let container = schemas.all("EntityContainer").next();
    let title = container.map(|(name, it)| schemas.annotations(it, name).label_with_note());
    let missing = types.structures.iter().find(|it| it.is_missing).map(|it| {
        format!(
            "Some types, such as {}, are declared in other documents, which Gatepost does not read.",
            shown_name(&it.name)
        )
    });
    let remarks = Vec::from_iter(missing);
    Summary { dialect: schemas.dialect, title: title.unwrap_or_default(), remarks }
}
