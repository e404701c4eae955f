//! The nodes of one version of a collection. Each has the attributes of its first member.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fields::NameField;
use super::held;
use super::layout::{Arrangement, CollectionLayout, number_type};
use super::line::gaps;
use super::member::{Member, Opener};
use super::parts::{MemberCells, Mode};
use super::survey::{ArrayRole, Form};
use super::surveying::{self, OpenedMember};
use crate::array::{ArrayInfo, Attributes, DataType, common_type};
use crate::catalog::{Array, Collected, Node, Overview};
use crate::dataset::time::{Calendar, spell};
use crate::dataset::{Decoding, Variable, cf};
use crate::error::{Result, error};
use crate::format::unique_id;
use crate::grid::volume;
use crate::read::SharedValues;

const FORMAT: &str = "collection";
/// The attributes that list an image's axes, which are wrong once fields add some.
const IMAGE: [&str; 2] = ["multiscales", "ome"];
const MOST_GAPS: usize = 100;

/// The members whose attributes are shown, by their ids.
pub type Firsts = foldhash::HashMap<u64, OpenedMember>;

pub struct CollectionTree<'a> {
    pub layout: CollectionLayout<'a>,
    pub opener: &'a Arc<Opener>,
}

type MergedChildren = BTreeMap<String, Result<Arc<Node>>>;

impl<'a> CollectionTree<'a> {
    /// The first member of each group.
    fn groups(&self) -> BTreeMap<&'a str, &'a Arc<Member>> {
        let mut groups = BTreeMap::new();
        for &member in &self.layout.order {
            for path in &member.survey.contents.groups {
                groups.entry(path.as_str()).or_insert(member);
            }
        }
        groups
    }

    /// The members that [`Self::root`] needs opened.
    pub fn firsts(&self) -> BTreeMap<u64, &'a Arc<Member>> {
        let of_arrays = self.layout.table.values().map(|all| all[0].member);
        of_arrays.chain(self.groups().into_values()).map(|member| (member.id, member)).collect()
    }

    pub fn root(&self, firsts: &Firsts) -> Result<Node> {
        let Self { layout, .. } = self;
        let implied = (!layout.fields.is_empty()).then(|| layout.shared_implied());
        let implied: Vec<_> = implied.into_iter().flatten().collect();
        let (mut nodes, mut holes) = (BTreeMap::<&str, Result<Node>>::new(), Vec::new());
        for &path in layout.table.keys().chain(layout.failures.keys()) {
            let arrangement = layout.check_readable(path).and_then(|()| layout.arrange(path));
            let node = arrangement.and_then(|arrangement| {
                if arrangement.has_holes && arrangement.first.form.role == ArrayRole::Data {
                    holes.push(self.hole(&arrangement));
                }
                self.array(&arrangement, &firsts[&arrangement.first.member.id].variables[path])
            });
            nodes.insert(path, node);
        }
        for (path, member) in self.groups() {
            let node = match layout.table.get(path) {
                Some(arrays) => {
                    let (name, other) = (&member.name, &arrays[0].member.name);
                    Err(error!(
                        Damaged,
                        "{name}: it has a group at '/{path}', where {other} has an array"
                    ))
                }
                None => layout
                    .check_readable(path)
                    .map(|()| self.group(&firsts[&member.id].groups[path])),
            };
            nodes.insert(path, node);
        }
        // With axes added, the members' metadata no longer labels theirs, so coordinates do.
        for (path, first, digest) in &implied {
            let (name, labels) = (
                path.rsplit('/').next().unwrap_or(path),
                &firsts[&first.member.id].implied[digest],
            );
            let node =
                held::implied(name, labels).map(|(values, attributes)| plain(values, attributes));
            nodes.entry(path).or_insert(node);
        }
        for (name, field) in layout.fields.iter().chain(self.unlabelled_ordering()) {
            let node =
                held::field(name, field).map(|(values, attributes)| plain(values, attributes));
            nodes.insert(name, node);
        }

        // Children sort after their parents, so they are complete before those are reached.
        let mut children = BTreeMap::<&str, MergedChildren>::new();
        let mut root = Err(error!(Internal, "a collection has no root"));
        for (path, node) in nodes.into_iter().rev() {
            let node =
                node.map(|node| node.with_children(children.remove(path).unwrap_or_default()));
            match path.rsplit_once('/').unwrap_or(("", path)) {
                (_, "") => root = node,
                (parent, name) => {
                    _ = children.entry(parent).or_default().insert(name.into(), node.map(Arc::new))
                }
            }
        }
        let mut root = root?;
        let overview = Overview {
            members: layout.order.len() as u64,
            axis: layout.axis.as_ref().map(|axis| axis.0.clone()),
            gaps: self.gaps().chain(holes).take(MOST_GAPS).collect(),
        };
        root.collected.get_or_insert_default().overview = Some(overview);
        Ok(root)
    }

    /// The field that orders the members on an axis of theirs, if it alone can label that.
    fn unlabelled_ordering(&self) -> Option<&(&'a str, NameField)> {
        let CollectionLayout { ordering, axis, lines, table, .. } = &self.layout;
        let (ordering, axis) = (ordering.as_ref()?, axis.as_ref()?);
        let is_single = |form: &Form| axis.of(form).is_none_or(|n| form.shape[n] == 1);
        let combinations = volume(self.layout.fields.iter().map(|(_, field)| field.len()));
        let fits = table.values().flatten().all(|instance| is_single(instance.form))
            && ordering.1.len().saturating_mul(combinations) == self.layout.order.len() as u64;
        (lines.is_empty() && fits).then_some(ordering)
    }

    fn group(&self, first: &Node) -> Node {
        let mut attributes = first.attributes().clone();
        attributes
            .retain(|name, _| self.layout.fields.is_empty() || !IMAGE.contains(&name.as_str()));
        Node::collected(FORMAT, attributes, None, Collected::default())
    }

    fn array(&self, arrangement: &Arrangement, first: &Variable) -> Result<Node> {
        let Arrangement { placed, has_holes, has_fields, .. } = arrangement;
        let (form, stored) = (arrangement.first.form, first.array());
        let fields = self.layout.fields.iter().filter(|_| *has_fields);
        let cells = MemberCells::new(
            self.opener,
            arrangement,
            fields.clone().map(|(_, field)| field.len()).collect(),
        )?;
        let dims: Vec<_> =
            fields.map(|(name, _)| Some((*name).into())).chain(form.dims.clone()).collect();
        let info = |dtype: DataType, fill: Option<Arc<[u8]>>| {
            let info = ArrayInfo { dims: dims.clone(), ..ArrayInfo::new(cells.shape(), dtype)? };
            Result::<_>::Ok(ArrayInfo { fill: fill.unwrap_or(info.fill.clone()), ..info })
        };
        let blanked = |dtype: DataType| match Decoding::with_blank(&dtype) {
            Some((wider, blank)) if *has_holes || wider == dtype => info(wider, Some(blank.into())),
            _ => info(dtype, None),
        };

        let instances = || placed.iter().map(|one| one.instance);
        let mut types: Vec<_> = instances().filter_map(|one| number_type(one.form)).collect();
        types.dedup();
        let is_one_type = instances().all(|one| one.form.dtype == form.dtype);
        let dtype = if is_one_type { first.dtype() } else { common_type(types.iter()) };
        let odd = instances().find(|one| one.facts.encoding != arrangement.first.facts.encoding);
        let is_alike = odd.is_none() && !instances().any(|one| one.form.is_paired);
        let is_held = instances().all(|one| one.labels().is_some());
        let labels = arrangement.first.labels().filter(|_| is_held);
        let as_stored = || match is_one_type {
            true => {
                info(stored.values.info().dtype.clone(), Some(stored.values.info().fill.clone()))
            }
            false => info(dtype.clone(), None),
        };

        let (mut attributes, mut collected) = (first.attributes().clone(), Collected::default());
        let clock = labels.and_then(|labels| labels.clock.as_deref().cloned());
        let clock = clock.or_else(|| Some(surveying::clock(first, None)?.0));
        let mut in_common_units = || {
            let (clock, units) = held::common_clock(clock.as_ref())?;
            held::set_clock(&mut attributes, clock);
            Result::<_>::Ok(units)
        };
        let (values, is_stored) = match labels {
            Some(labels) if !labels.texts.is_empty() => {
                (held::values(info(DataType::String, None)?, arrangement.text_labels())?, false)
            }
            Some(_) if is_alike && is_one_type && !has_holes => {
                (held::values(as_stored()?, arrangement.stored_labels())?, true)
            }
            Some(_) if form.calendar.is_some() => {
                let (dtype, bytes) = arrangement.date_labels(in_common_units()?);
                (held::values(info(dtype, None)?, bytes)?, false)
            }
            Some(_) => {
                let info = blanked(dtype.clone())?;
                let bytes = arrangement.number_labels(&info.dtype)?;
                (held::values(info, bytes)?, false)
            }
            None if is_alike => {
                let decoded = has_holes.then(|| blanked(dtype.clone())).transpose()?;
                collected.decoded = decoded.map(|info| cells.join(info, Mode::Decoded));
                (cells.join(as_stored()?, Mode::Stored), true)
            }
            None if clock.is_some() => {
                (cells.join(blanked(DataType::Float64)?, Mode::Dates(in_common_units()?)), false)
            }
            None => (cells.join(blanked(dtype.clone())?, Mode::Decoded), false),
        };
        if is_stored {
            collected.fills =
                first.decoding()?.map(|decoding| decoding.missing.clone()).unwrap_or_default();
        } else {
            attributes.retain(|name, _| {
                !cf::ENCODING.contains(&name.as_str()) && name != "encoding-type"
            });
            collected.refusal = odd.map(|odd| {
                let (a, b) = (&arrangement.first.member.name, &odd.member.name);
                error!(BadRequest, "decode=false needs members that store their values alike, but {a} and {b} differ in packing, missing values or time units")
            });
        }
        let array = Array {
            values,
            mask: stored.mask.clone().filter(|_| is_stored && is_one_type),
            grid: cells.chunks.clone(),
            subchunks: Vec::new(),
            codecs: stored.codecs.clone(),
            sparse: cells.is_sparse() && labels.is_none(),
            id: unique_id(),
        };
        if labels.is_none() {
            collected.members = Some(Box::new(move |takes, most| cells.names(takes, most)));
        }
        Ok(Node::collected(first.node.description.format, attributes, Some(array), collected))
    }

    fn hole(&self, arrangement: &Arrangement) -> String {
        let fields = self.layout.fields.iter().map(|(_, field)| field.len());
        let all = volume(fields.chain([arrangement.extent]));
        let lacking = all - arrangement.placed.iter().map(|one| one.len).sum::<u64>().min(all);
        let path = &arrangement.first.form.path;
        format!(
            "no member holds {lacking} of the {all} parts of '/{path}', which are missing values"
        )
    }

    /// A sentence for each place at which dates skip some between two members.
    fn gaps(&self) -> impl Iterator<Item = String> {
        let sentence = |name: &str, calendar, instants: &[i128], at: usize| {
            let [from, to] = [at - 1, at].map(|at| spell(instants[at], calendar, 0));
            format!("'{name}' has a gap between {from} and {to}")
        };
        let mut sentences = Vec::new();
        for (&path, line) in &self.layout.lines {
            let first = &self.layout.table[path][0];
            let (Ok(line), Some(labels), Some(_)) = (line, first.labels(), &first.form.calendar)
            else {
                continue;
            };
            let units = labels.clock.as_ref().and_then(|clock| clock.parsed());
            let calendar = units.map_or(Calendar::Proleptic, |units| units.calendar);
            let starts: foldhash::HashSet<_> =
                line.starts.values().map(|&start| start as usize).collect();
            let between = gaps(&line.keys).filter(|at| starts.contains(at)).take(MOST_GAPS);
            sentences.extend(between.map(|at| sentence(path, calendar, &line.keys, at)));
        }
        for (name, field) in self.layout.fields.iter().chain(self.unlabelled_ordering()) {
            let NameField::Dates(seconds) = field else { continue };
            let instants = held::instants(seconds);
            let each = gaps(&instants).take(MOST_GAPS);
            sentences.extend(each.map(|at| sentence(name, Calendar::Proleptic, &instants, at)));
        }
        sentences.into_iter()
    }
}

/// An array that no member stores.
fn plain(values: SharedValues, attributes: Attributes) -> Node {
    let (grid, id) = (values.tiles().into(), unique_id());
    let array = Array {
        values,
        mask: None,
        grid,
        subchunks: Vec::new(),
        codecs: Vec::new(),
        sparse: false,
        id,
    };
    Node::collected(FORMAT, attributes, Some(array), Collected::default())
}
