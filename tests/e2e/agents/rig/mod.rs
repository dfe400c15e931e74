//! Running a real agent against a scripted model.

mod format;
mod model;
mod real;
mod turn;

pub use model::Model;
pub use real::{KEY, Real};
pub use turn::Turn;
