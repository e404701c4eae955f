//! The joined axis: which it is, all its labels in order, and where each member's begin.

use std::collections::BTreeMap;

use super::labels::{LabelKind, MISSING, MemberLabels};
use super::layout::{Instance, Instances};
use super::survey::{ArrayRole, Form};
use crate::error::{Error, Result, bail, ensure, error, excerpt};

/// The axis along which members follow one another: a name, or the number of an unnamed one.
#[derive(Clone)]
pub struct JoinAxis(pub String);

impl JoinAxis {
    pub fn of(&self, form: &Form) -> Option<usize> {
        let named = form.dims.iter().position(|dim| dim.as_ref() == Some(&self.0));
        named.or_else(|| self.0.parse().ok().filter(|&axis| form.dims.get(axis) == Some(&None)))
    }

    /// The axis that the user named.
    pub fn given(table: &Instances, given: &str) -> Result<Self> {
        let forms = || table.values().map(|instances| instances[0].form);
        let axis = Self(given.into());
        if forms().any(|form| axis.of(form).is_some()) {
            return Ok(axis);
        }
        let widest = forms().max_by_key(|form| form.dims.len());
        let numbered = widest.and_then(|form| form.dims.get(given.parse::<usize>().ok()?)?.clone());
        numbered.map(Self).ok_or_else(|| {
            let given = excerpt(given);
            error!(
                Damaged,
                "no member has an axis '{given}' to join along; a {{name}} in the pattern adds one"
            )
        })
    }

    /// Dates that differ between members; else labels that differ between two parts of one
    /// variable; else any dates, since members with the same dates overlap.
    pub fn inferred(table: &Instances) -> Option<Self> {
        let coordinates = || table.values().filter(|all| all[0].form.role == ArrayRole::Coordinate);
        let dates = || coordinates().filter(|all| all[0].form.calendar.is_some());
        let differ = |a: Option<&MemberLabels>, b: Option<&MemberLabels>| {
            a.zip(b).is_some_and(|(a, b)| !a.agree(b))
        };
        let name = |all: &Vec<Instance>| all[0].form.dims[0].clone();
        let within = |all: &Vec<Instance>| {
            let mut firsts = BTreeMap::new();
            all.iter().find_map(|other| {
                let first: &Instance = firsts.entry(other.combination).or_insert(other);
                let rank = first.form.dims.len().min(other.form.dims.len());
                let axis = (0..rank)
                    .find(|&axis| differ(first.labels_along(axis), other.labels_along(axis)));
                first.form.dims[axis?].clone()
            })
        };
        let varies =
            |all: &&Vec<Instance>| all.iter().any(|other| differ(all[0].labels(), other.labels()));
        let data = || table.values().filter(|all| all[0].form.role == ArrayRole::Data);
        let found = dates().find(varies).and_then(name).or_else(|| data().find_map(within));
        found.or_else(|| dates().find_map(name)).map(Self)
    }
}

/// One coordinate of the joined axis. The labels of every member are a run of its own.
pub struct JoinedCoordinate {
    pub keys: Vec<i128>,
    /// Where each member's run starts, by the member's number.
    pub starts: foldhash::HashMap<usize, u64>,
}

pub fn overlap(axis: &str, a: &Instance, b: &Instance) -> Error {
    let (a, b) = (&a.member.name, &b.member.name);
    error!(Damaged, "{b}: its labels on '{axis}' overlap those of {a}")
}

impl JoinedCoordinate {
    /// From the members' coordinates, which have the same units.
    pub fn new(axis: &str, instances: &[Instance]) -> Result<Self> {
        let mut runs = Vec::new();
        for instance in instances {
            let (name, keys) = (&instance.member.name, instance.keys());
            ensure!(!keys.contains(&MISSING), Damaged, "{name}: a label on '{axis}' is missing");
            runs.extend((!keys.is_empty()).then_some((instance, keys)));
        }
        let kind = instances[0].labels().map_or(LabelKind::Names, |labels| labels.kind);
        let all = |order: fn(&i128, &i128) -> bool| {
            kind != LabelKind::Names && runs.iter().all(|(_, keys)| keys.is_sorted_by(order))
        };
        let mut line = match (all(i128::lt), all(i128::gt)) {
            (false, false) => Self::concatenated(axis, runs, kind),
            (ascends, _) => Self::merged(axis, &runs, ascends),
        }?;
        for instance in instances {
            line.starts.entry(instance.number).or_insert(0);
        }
        Ok(line)
    }

    /// Different variables may cut the same labels in different places.
    fn merged(axis: &str, runs: &[(&Instance, &[i128])], ascends: bool) -> Result<Self> {
        let order = |a: &i128, b: &i128| if ascends { a.cmp(b) } else { b.cmp(a) };
        let mut keys: Vec<i128> = runs.iter().flat_map(|(_, keys)| keys.iter().copied()).collect();
        keys.sort_by(order);
        keys.dedup();
        let mut starts = foldhash::HashMap::default();
        for (instance, own) in runs {
            let start = keys.partition_point(|key| order(key, &own[0]).is_lt());
            if let Some((stray, _)) = keys[start..].iter().zip(*own).find(|(a, b)| a != b) {
                let other = runs.iter().find(|(_, keys)| keys.contains(stray));
                return Err(overlap(axis, instance, other.map_or(instance, |run| run.0)));
            }
            starts.insert(instance.number, start as u64);
        }
        Ok(Self { keys, starts })
    }

    /// Labels in no strict order, such as the names of stations, stay together as members hold them.
    fn concatenated(
        axis: &str,
        mut runs: Vec<(&Instance, &[i128])>,
        kind: LabelKind,
    ) -> Result<Self> {
        if kind != LabelKind::Names {
            runs.sort_by_cached_key(|(_, keys)| keys.iter().min());
            let going = |order: fn(&i128, &i128) -> bool| {
                runs.iter().find(|(_, keys)| keys.len() > 1 && keys.is_sorted_by(order))
            };
            let are_sorted =
                runs.iter().all(|(_, keys)| keys.is_sorted() || keys.is_sorted_by(i128::ge));
            if let (true, Some((up, _)), Some((down, _))) =
                (are_sorted, going(i128::lt), going(i128::gt))
            {
                let (up, down) = (&up.member.name, &down.member.name);
                bail!(Damaged, "{down}: its labels on '{axis}' descend, and those of {up} ascend");
            }
        }
        let mut line = Self { keys: Vec::new(), starts: Default::default() };
        let (mut owners, mut latest) = (foldhash::HashMap::<i128, &Instance>::default(), None);
        for (instance, keys) in runs {
            let start = match keys.iter().find_map(|key| owners.get(key)) {
                Some(owner) if owner.keys() == keys => line.starts[&owner.number],
                Some(owner) => return Err(overlap(axis, owner, instance)),
                None => {
                    if let Some((owner, end)) = latest.filter(|_| kind == LabelKind::Dates)
                        && keys.iter().min() < end
                    {
                        return Err(overlap(axis, owner, instance));
                    }
                    latest = Some((instance, keys.iter().max()));
                    owners.extend(keys.iter().map(|&key| (key, instance)));
                    line.keys.extend_from_slice(keys);
                    (line.keys.len() - keys.len()) as u64
                }
            };
            line.starts.insert(instance.number, start);
        }
        Ok(line)
    }
}

/// The positions before which `instants` skip more than one and a half of their usual steps.
pub fn gaps(instants: &[i128]) -> impl Iterator<Item = usize> {
    let step = |at: usize| (instants[at] - instants[at - 1]).abs();
    let mut steps: Vec<_> = (1..instants.len()).map(step).filter(|&step| step > 0).collect();
    let middle = steps.len().checked_sub(1).map(|last| last / 2);
    let usual = middle.map_or(0, |middle| *steps.select_nth_unstable(middle).1);
    (1..instants.len()).filter(move |&at| 2 * step(at) > 3 * usual)
}
