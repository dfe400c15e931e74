mod accepted;
mod administrator;
mod approvals;
mod at_random;
mod audit;
mod conditions;
#[cfg(feature = "_components")]
mod day;
mod entries;
mod forwarding;
mod mutations;
mod offers;
mod offers_at_random;
mod once;
#[cfg(feature = "_components")]
mod paths;
mod profiles;
mod pushes;
mod requests;
mod rules;
#[cfg(feature = "_components")]
mod sandbox;
mod tidy;
mod waiting;
mod wider_offers;
