//! What a service says about itself, in `$metadata` or in an OpenAPI document.
//!
//! A reader, `odata` or `openapi`, turns a document into the records of `model`, and `stored` packs
//! them. `text` writes for a model from the few records that a query needs.

mod limits;
mod literals;
mod model;
mod navigations;
mod odata;
mod openapi;
mod stored;
#[cfg(test)]
mod testing;
mod text;

pub use limits::{MAX_DOCUMENT_BYTES, Refusal};
pub use model::ODataVersion;
pub use navigations::Navigations;
pub use odata::read_metadata;
pub use openapi::read_openapi;
pub use stored::{Damaged, Description, FORMAT, Source};
pub use text::describe;
