//! Git's files and settings, read without letting git obey a repository.

pub mod config;
