//! Which entity sets each navigation property, operation and singleton can lead to.

use std::collections::{HashMap, HashSet};

use super::{operations::Outcome, sets::Rows, types::Types};
use crate::domain::description::limits::{Refusal, Steps, shown_name};
use crate::domain::description::model::{Kind, ShapeId};
use crate::domain::description::navigations::Navigations;

/// Adding a set to a name takes about as long as this many steps.
const STEPS_OF_AN_ADDITION: usize = 10;

pub struct Reach<'a> {
    types: &'a Types<'a>,
    rows: &'a [Rows<'a>],
    steps: &'a Steps,
    /// The entity sets of exactly each type.
    sets_of: HashMap<ShapeId, Vec<usize>>,
    /// The entity sets of the types that derive from each type.
    sets_below: HashMap<ShapeId, Vec<usize>>,
}

impl<'a> Reach<'a> {
    pub fn new(types: &'a Types<'a>, rows: &'a [Rows<'a>], steps: &'a Steps) -> Self {
        let mut reach =
            Self { types, rows, steps, sets_of: HashMap::new(), sets_below: HashMap::new() };
        for (at, set) in rows.iter().enumerate().filter(|(_, it)| it.kind == Kind::Set) {
            reach.sets_of.entry(set.set.shape).or_default().push(at);
            set.lineage[1..]
                .iter()
                .for_each(|id| reach.sets_below.entry(*id).or_default().push(at));
        }
        reach
    }

    pub fn navigations(&self, outcomes: &[Outcome]) -> Result<Navigations, Refusal> {
        let mut navigations = Navigations::default();
        let mut bound = HashSet::new();
        // No entity set says where the navigations of these types lead.
        let mut outside_sets = HashSet::new();
        for (at, rows) in self.rows.iter().enumerate() {
            for (path, set) in &rows.bindings {
                navigations.add(path.rsplit('/').next().unwrap_or(path), set);
                bound.insert((at, *path));
            }
            if rows.kind == Kind::Singleton {
                navigations.add(rows.own_name, rows.own_name);
                self.add_by_type(&mut navigations, rows.own_name, Some(rows.set.shape))?;
                outside_sets.extend(rows.lineage.iter().copied());
            }
        }
        for outcome in outcomes {
            match outcome.set {
                Some(set) => navigations.add(outcome.name, set),
                None => self.add_by_type(&mut navigations, outcome.name, outcome.shape)?,
            }
        }
        let links = self.types.structures.iter().flat_map(|it| &it.links);
        for target in links.filter(|it| it.is_contained).filter_map(|it| it.target) {
            outside_sets.extend(self.types.lineage(target)?);
        }
        for (id, structure) in self.types.structures.iter().enumerate() {
            let sets = self.sets_that_hold(id)?;
            let is_only_in_sets = !sets.is_empty()
                && !self.types.lineage(id)?.iter().any(|it| outside_sets.contains(it));
            for link in &structure.links {
                self.steps.take(sets.len())?;
                if !(is_only_in_sets && sets.iter().all(|at| bound.contains(&(*at, link.name)))) {
                    self.add_by_type(&mut navigations, link.name, link.target)?;
                }
            }
        }
        Ok(navigations)
    }

    /// For each navigation of these rows, the set that it is bound to, or the only one of its type.
    pub fn targets(&self, rows: &Rows<'a>) -> Result<Vec<(String, String)>, Refusal> {
        let bound: HashMap<&str, &str> = rows.bindings.iter().copied().collect();
        let mut targets = Vec::new();
        for link in rows.links(self.types) {
            self.steps.take(STEPS_OF_AN_ADDITION)?;
            let of_type = link.target.and_then(|id| self.sets_of.get(&id));
            let only = of_type.filter(|sets| sets.len() == 1 && !link.is_contained);
            let target = bound.get(link.name).copied().or(only.map(|it| self.rows[it[0]].own_name));
            targets.extend(target.map(|set| (shown_name(link.name), shown_name(set))));
        }
        Ok(targets)
    }

    fn add_by_type(
        &self,
        navigations: &mut Navigations,
        name: &str,
        shape: Option<ShapeId>,
    ) -> Result<(), Refusal> {
        let Some(shape) = shape else { return Ok(()) };
        for at in self.sets_that_hold(shape)? {
            let set = self.rows[at].own_name;
            self.steps.take(STEPS_OF_AN_ADDITION + (name.len() + set.len()) / 8)?;
            navigations.add(name, set);
        }
        Ok(())
    }

    /// A set of a base type can hold such a row, and one of a derived type holds only such rows.
    fn sets_that_hold(&self, shape: ShapeId) -> Result<Vec<usize>, Refusal> {
        let lineage = self.types.lineage(shape)?;
        let above = lineage.iter().filter_map(|id| self.sets_of.get(id));
        let sets = Vec::from_iter(above.chain(self.sets_below.get(&shape)).flatten().copied());
        self.steps.take(sets.len())?;
        Ok(sets)
    }
}
