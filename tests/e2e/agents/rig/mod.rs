//! Running a real agent against a scripted model.

mod format;
mod model;
mod real;
mod turn;

pub use real::Real;
pub use turn::Turn;
