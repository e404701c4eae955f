//! Where each member's arrays lie in the collection's, and whether they fit there.
//!
//! This is computed from surveys alone. An array that does not fit spoils only itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fields::NameField;
use super::labels::MemberLabels;
use super::line::{JoinAxis, JoinedCoordinate, overlap};
use super::member::Member;
use super::survey::{ArrayRole, Facts, Form};
use crate::array::DataType;
use crate::error::{Result, bail, ensure, error};
use crate::grid::{MAX_EXTENT, volume};
use crate::store::join;

/// One member's part of an array.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub member: &'a Arc<Member>,
    /// The member's place in the natural order of names.
    pub number: usize,
    /// Its place on the axes that fields add, counted in C order.
    pub combination: u64,
    pub slot: usize,
    pub form: &'a Form,
    pub facts: &'a Facts,
}

/// The instances of each array, by its path. No list is empty.
pub type Instances<'a> = BTreeMap<&'a str, Vec<Instance<'a>>>;

/// An instance, of which all after the first `skipped` positions lie from `start` on.
pub struct PlacedInstance<'a> {
    pub instance: Instance<'a>,
    pub combination: u64,
    pub start: u64,
    pub len: u64,
    pub skipped: u64,
}

/// One array of the collection.
pub struct Arrangement<'a> {
    /// The instance whose attributes are shown.
    pub first: Instance<'a>,
    /// In order of combination and start. They do not overlap, and none is empty.
    pub placed: Vec<PlacedInstance<'a>>,
    /// Which of the members' axes is joined. Without one, each has one position.
    pub axis: Option<usize>,
    pub extent: u64,
    pub has_fields: bool,
    pub has_holes: bool,
}

pub struct CollectionLayout<'a> {
    pub fields: Vec<(&'a str, NameField)>,
    /// A field that names an axis of the members orders them on it, and adds none.
    pub ordering: Option<(&'a str, NameField)>,
    pub axis: Option<JoinAxis>,
    pub table: Instances<'a>,
    pub lines: BTreeMap<&'a str, Result<JoinedCoordinate>>,
    /// The members, with the first one first.
    pub order: Vec<&'a Arc<Member>>,
    /// Why some member's array at a path cannot be read.
    pub failures: BTreeMap<&'a str, (&'a str, &'a str)>,
}

impl<'a> Instance<'a> {
    pub fn labels(&self) -> Option<&'a MemberLabels> {
        self.facts.labels.as_deref()
    }

    pub fn keys(&self) -> &'a [i128] {
        self.labels().map_or(&[], |labels| &labels.keys)
    }

    pub fn labels_along(&self, axis: usize) -> Option<&'a MemberLabels> {
        self.member.survey.facts_of(self.form.coordinates[axis].as_ref()?)?.1.labels.as_deref()
    }
}

impl Arrangement<'_> {
    fn covers(&self, combination: u64, position: u64) -> bool {
        let after = self
            .placed
            .partition_point(|one| (one.combination, one.start) <= (combination, position));
        self.placed[..after]
            .last()
            .is_some_and(|one| one.combination == combination && position < one.start + one.len)
    }
}

impl<'a> CollectionLayout<'a> {
    /// `members` are in the natural order of their names, and have a label for each of `names`.
    pub fn new(
        members: &'a [Arc<Member>],
        names: &'a [String],
        join: Option<&str>,
    ) -> Result<Self> {
        let (mut fields, mut ordering) = (Vec::new(), None);
        let (mut combinations, mut ranks) = (vec![0u64; members.len()], vec![0; members.len()]);
        for (n, name) in names.iter().enumerate() {
            let (field, positions) = NameField::of(members.iter().map(|member| &member.labels[n]));
            let forms = members.iter().flat_map(|member| &member.survey.contents.arrays);
            if forms.flat_map(|form| form.dims.iter().flatten()).any(|dim| dim == name) {
                let is_free = ordering.is_none() && join.is_none_or(|join| join == name);
                ensure!(
                    is_free,
                    Damaged,
                    "the members already have an axis '{name}'; give the field another name"
                );
                (ordering, ranks) = (Some((name.as_str(), field)), positions);
                continue;
            }
            let count =
                volume(fields.iter().map(|(_, field)| field).chain([&field]).map(NameField::len));
            ensure!(
                count <= MAX_EXTENT,
                TooLarge,
                "the names in braces have more than 2^61 combinations"
            );
            for (combination, position) in combinations.iter_mut().zip(positions) {
                *combination = *combination * field.len() + position;
            }
            fields.push((name.as_str(), field));
        }

        let (mut table, mut failures) = (Instances::new(), BTreeMap::new());
        for (number, (member, &combination)) in members.iter().zip(&combinations).enumerate() {
            let contents = &member.survey.contents;
            for (slot, (form, facts)) in
                contents.arrays.iter().zip(&member.survey.facts).enumerate()
            {
                let instance = Instance { member, number, combination, slot, form, facts };
                table.entry(&form.path).or_default().push(instance);
            }
            for (path, reason) in &contents.failures {
                failures.entry(path.as_str()).or_insert((&*member.name, reason.as_str()));
            }
        }
        let axis = match join.or(ordering.as_ref().map(|(name, _)| *name)) {
            Some(given) => Some(JoinAxis::given(&table, given)?),
            None => JoinAxis::inferred(&table),
        };
        let mut layout = Self {
            fields,
            ordering,
            axis,
            table,
            lines: BTreeMap::new(),
            order: Vec::new(),
            failures,
        };
        layout.lines = layout.lines();

        let start = |number: &usize| {
            layout.lines.values().flatten().find_map(|line| line.starts.get(number))
        };
        let key = |n: usize| (combinations[n], start(&n).copied().unwrap_or(u64::MAX), ranks[n], n);
        let mut keys: Vec<_> = (0..members.len()).map(key).collect();
        layout.table.values_mut().for_each(|all| all.sort_by_key(|instance| keys[instance.number]));
        keys.sort_unstable();
        layout.order = keys.iter().map(|key| &members[key.3]).collect();
        Ok(layout)
    }

    fn axis_of(&self, form: &Form) -> Option<usize> {
        self.axis.as_ref()?.of(form)
    }

    fn axis_name(&self) -> &str {
        self.axis.as_ref().map_or("", |axis| &axis.0)
    }

    fn lines(&self) -> BTreeMap<&'a str, Result<JoinedCoordinate>> {
        let is_joined =
            |form: &Form| form.role == ArrayRole::Coordinate && self.axis_of(form).is_some();
        let line = |path, all: &[Instance]| {
            self.check_readable(path)?;
            all.iter().try_for_each(|other| check_alike(&all[0], other, Some(0)))?;
            JoinedCoordinate::new(self.axis_name(), all)
        };
        let joined = self.table.iter().filter(|(_, all)| all.iter().any(|one| is_joined(one.form)));
        joined.map(|(&path, all)| (path, line(path, all))).collect()
    }

    pub fn check_readable(&self, path: &str) -> Result<()> {
        match self.failures.get(path) {
            Some((name, reason)) if reason.contains(name) => bail!(Damaged, "{reason}"),
            Some((name, reason)) => bail!(Damaged, "{name}: {reason}"),
            None => Ok(()),
        }
    }

    pub fn arrange(&self, path: &str) -> Result<Arrangement<'a>> {
        let all = &self.table[path];
        let (first, role) = (all[0], all[0].form.role);
        let axis = all.iter().find_map(|one| self.axis_of(one.form));
        let varies =
            || axis.is_some() || all.iter().any(|one| one.facts.digest != first.facts.digest);
        let has_fields = !self.fields.is_empty()
            && (role == ArrayRole::Data || role == ArrayRole::Auxiliary && varies());
        let place = |instance: &Instance<'a>| PlacedInstance {
            instance: *instance,
            combination: if has_fields { instance.combination } else { 0 },
            start: 0,
            len: axis.and_then(|axis| instance.form.shape.get(axis)).copied().unwrap_or(1),
            skipped: 0,
        };
        let mut placed: Vec<_> = all.iter().map(place).collect();
        if axis.is_none() && role == ArrayRole::Data {
            self.keep_firsts(&mut placed)?;
        }
        for PlacedInstance { instance, .. } in &placed {
            check_alike(&first, instance, axis)?;
            self.check_coordinates(&first, instance, axis)?;
        }
        let extent = match axis {
            Some(axis) => self.place_along(axis, &mut placed)?,
            None => 1,
        };
        let placed = self.without_overlaps(placed, role)?;
        let combinations =
            volume(self.fields.iter().filter(|_| has_fields).map(|(_, field)| field.len()));
        let covered = placed.iter().map(|one| u128::from(one.len)).sum::<u128>();
        let has_holes = covered < u128::from(combinations) * u128::from(extent);
        let arrangement = Arrangement { first, placed, axis, extent, has_fields, has_holes };
        if role == ArrayRole::Data && (axis.is_some() || has_fields) {
            self.check_siblings(&arrangement)?;
        }
        Ok(arrangement)
    }

    /// An array that lacks the joined axis comes from the first member, unless nothing at all tells
    /// two members apart.
    fn keep_firsts(&self, placed: &mut Vec<PlacedInstance>) -> Result<()> {
        let paths = |one: &PlacedInstance<'_>| one.instance.member.survey.contents.clone();
        for pair in placed.windows(2).filter(|_| self.axis.is_none()) {
            let (a, b) = (paths(&pair[0]), paths(&pair[1]));
            let are_twins =
                a.arrays.iter().map(|form| &form.path).eq(b.arrays.iter().map(|form| &form.path));
            ensure!(
                !are_twins || pair[0].combination != pair[1].combination,
                Damaged,
                "{}: no coordinate tells it from {}; name an axis with --join, or add one with a {{name}} in the pattern",
                pair[1].instance.member.name,
                pair[0].instance.member.name
            );
        }
        placed.dedup_by_key(|one| one.combination);
        Ok(())
    }

    /// Fails unless `other` has the collection's labels on every axis but the joined one.
    fn check_coordinates(
        &self,
        first: &Instance,
        other: &Instance,
        axis: Option<usize>,
    ) -> Result<()> {
        let (survey, name) = (&other.member.survey, &other.member.name);
        let differs = |path: &str, from: &Instance| {
            error!(Damaged, "{name}: its '{path}' differs from that of {}", from.member.name)
        };
        let coordinates =
            other.form.coordinates.iter().enumerate().filter(|(n, _)| Some(*n) != axis);
        let own = (axis.is_none() && other.labels().is_some()).then_some(&other.form.path);
        for path in coordinates.filter_map(|(_, path)| path.as_ref()).chain(own) {
            let Some((form, facts)) = survey.facts_of(path) else {
                return self.check_readable(path);
            };
            let shown = &self.table[path.as_str()][0];
            let agree = shown.labels().zip(facts.labels.as_ref()).is_none_or(|(a, b)| a.agree(b));
            if !agree || (&form.units, &form.calendar) != (&shown.form.units, &shown.form.calendar)
            {
                return Err(differs(path, shown));
            }
        }
        let own = axis.is_none().then_some(&other.form.path);
        for path in other.form.auxiliaries.iter().chain(own) {
            // Where fields add axes, an auxiliary coordinate that differs gets them too.
            if let Some(((form, facts), (shown, its))) =
                survey.facts_of(path).zip(first.member.survey.facts_of(path))
                && (form.role == ArrayRole::Projection
                    || self.fields.is_empty() && self.axis_of(form).is_none())
                && form.role == shown.role
                && facts.digest != its.digest
            {
                return Err(differs(path, first));
            }
        }
        for (n, pair) in first.form.implied.iter().zip(&other.form.implied).enumerate() {
            // Fields often tell apart channels, or places of a stage, whose labels are then left out.
            if let (Some(shown), Some(own)) = pair
                && (self.fields.is_empty() || own.are_names && other.form.shape[n] > 1)
                && Some(n) != axis
                && shown != own
            {
                return Err(differs(other.form.dims[n].as_deref().unwrap_or_default(), first));
            }
        }
        Ok(())
    }

    /// The implied labels that all the arrays of a group share, by the path that a coordinate
    /// for them would have. Each comes with an instance that has them.
    pub fn shared_implied(&self) -> impl Iterator<Item = (String, Instance<'a>, u64)> {
        let mut found = BTreeMap::new();
        for (path, all) in &self.table {
            let group = path.rsplit_once('/').map_or("", |(group, _)| group);
            for one in all {
                let axes = one.form.dims.iter().zip(&one.form.implied).enumerate();
                for (n, (name, implied)) in axes {
                    let implied = implied.filter(|_| Some(n) != self.axis_of(one.form));
                    let (_, shared) =
                        found.entry((group, name.as_deref())).or_insert((*one, implied));
                    shared.take_if(|shared| {
                        Some(*shared) != implied || one.form.dims != all[0].form.dims
                    });
                }
            }
        }
        found.into_iter().filter_map(|((group, name), (first, implied))| {
            Some((join(group, name?), first, implied?.digest))
        })
    }

    /// The line that labels `axis` of an instance.
    fn line_of(&self, instance: &Instance, axis: usize) -> Result<Option<&JoinedCoordinate>> {
        let Some(path) = &instance.form.coordinates[axis] else { return Ok(None) };
        self.check_readable(path)?;
        self.lines.get(path.as_str()).map(|line| line.as_ref().map_err(Clone::clone)).transpose()
    }

    /// Gives each part its start, and returns the length of the axis.
    fn place_along(&self, axis: usize, placed: &mut [PlacedInstance]) -> Result<u64> {
        let first = placed[0].instance;
        if let Some(other) = placed
            .iter()
            .find(|one| one.instance.form.coordinates[axis] != first.form.coordinates[axis])
        {
            let (axis, a, b) = (self.axis_name(), &first.member.name, &other.instance.member.name);
            bail!(Damaged, "{b}: only one of it and {a} has a coordinate for '{axis}'");
        }
        if let Some(line) = self.line_of(&first, axis)? {
            placed.iter_mut().for_each(|one| one.start = line.starts[&one.instance.number]);
            placed.sort_by_key(|one| (one.combination, one.start));
            return Ok(line.keys.len() as u64);
        }
        let mut shown = None;
        for run in placed.chunk_by_mut(|a, b| a.combination == b.combination) {
            let mut end = 0u64;
            for one in run.iter_mut() {
                (one.start, end) = (end, end.saturating_add(one.len));
            }
            ensure!(end <= MAX_EXTENT, TooLarge, "the joined axis is longer than 2^61");
            // Without labels, nothing tells which positions a shorter one lacks.
            let (extent, name) = (*shown.get_or_insert(end), &run[0].instance.member.name);
            ensure!(
                end == extent,
                Damaged,
                "{name}: with the members that follow it, it has {end} positions, and {} has {extent}",
                first.member.name
            );
        }
        Ok(shown.unwrap_or(0))
    }

    /// Members may repeat each other's coordinates, but not each other's data.
    fn without_overlaps(
        &self,
        placed: Vec<PlacedInstance<'a>>,
        role: ArrayRole,
    ) -> Result<Vec<PlacedInstance<'a>>> {
        let mut kept: Vec<PlacedInstance> = Vec::with_capacity(placed.len());
        for one in placed.into_iter().filter(|one| one.len > 0) {
            let before = kept.last().filter(|before| before.combination == one.combination);
            let skipped =
                before.map_or(0, |before| (before.start + before.len).saturating_sub(one.start));
            if let Some(before) = before.filter(|_| skipped > 0 && role == ArrayRole::Data) {
                return Err(overlap(self.axis_name(), &before.instance, &one.instance));
            }
            if skipped < one.len {
                kept.push(PlacedInstance {
                    start: one.start + skipped,
                    len: one.len - skipped,
                    skipped,
                    ..one
                });
            }
        }
        Ok(kept)
    }

    /// Fails if a member lacks the array, though it has another that comes with it elsewhere.
    fn check_siblings(&self, arrangement: &Arrangement) -> Result<()> {
        let Arrangement { first, axis, has_holes, .. } = arrangement;
        let line = axis.map(|axis| self.line_of(first, axis)).transpose()?.flatten();
        let is_counted = axis.is_some() && line.is_none();
        if !has_holes && !is_counted {
            return Ok(());
        }
        let is_sibling = |form: &&Form| {
            form.role == ArrayRole::Data && self.axis_of(form).is_some() == axis.is_some()
        };
        let siblings = first.member.survey.contents.arrays.iter().filter(is_sibling);
        let path = &first.form.path;
        for other in siblings.flat_map(|form| &self.table[form.path.as_str()]) {
            let start = line.and_then(|line| line.starts.get(&other.number)).copied().unwrap_or(0);
            ensure!(
                other.member.survey.contents.slot(path).is_some()
                    || !is_counted && arrangement.covers(other.combination, start),
                Damaged,
                "{}: it lacks '{path}', which {} has",
                other.member.name,
                first.member.name
            );
        }
        Ok(())
    }
}

/// Fails unless two instances differ only in their length on `axis`, and in how they are stored.
fn check_alike(first: &Instance, other: &Instance, axis: Option<usize>) -> Result<()> {
    let (a, b) = (first.form, other.form);
    if std::ptr::eq(a, b) {
        return Ok(());
    }
    let differ = |what: &str, show: &dyn Fn(&Form) -> String| {
        let (name, first, ours, theirs) =
            (&other.member.name, &first.member.name, show(b), show(a));
        let subject = if a.path.is_empty() { "it".into() } else { format!("its '{}'", a.path) };
        Err(error!(Damaged, "{name}: {subject} has {what} {ours}, but in {first} it has {theirs}"))
    };
    let quoted =
        |text: &Option<String>| text.as_ref().map_or("none".into(), |text| format!("'{text}'"));
    let is_number = |form: &Form| number_type(form).is_some();
    if a.dims != b.dims {
        return differ("the axes", &|form| {
            format!("({})", form.dims.iter().map(quoted).collect::<Vec<_>>().join(", "))
        });
    }
    if (0..a.shape.len()).any(|n| Some(n) != axis && a.shape[n] != b.shape[n]) {
        return differ("the shape", &|form| format!("{:?}", form.shape));
    }
    if a.calendar != b.calendar {
        return differ("the calendar", &|form| quoted(&form.calendar));
    }
    if a.units != b.units {
        return differ("the units", &|form| quoted(&form.units));
    }
    let are_dates = a.calendar.is_some() && first.labels().is_some() && other.labels().is_some();
    if a.dtype != b.dtype && !are_dates && !(is_number(a) && is_number(b)) {
        return differ("the type", &|form| form.dtype.clone());
    }
    Ok(())
}

/// The decoded type, if it is one that converts to others.
pub fn number_type(form: &Form) -> Option<DataType> {
    DataType::named(&form.dtype).filter(|dtype| {
        dtype.is_real() || *dtype == DataType::Bool || dtype.complex_part().is_some()
    })
}
