//! `vars`: one request applied to several arrays of a group. Each takes the terms for its own axes.

use std::sync::Arc;

use futures::future::try_join_all;

use super::groups::NO_AXES;
use super::{POINT, Points, Query, Reduction, Request, applies, by_applies};
use crate::catalog::Snapshot;
use crate::dataset::{Variable, is_variable};
use crate::error::{Error, Kind, Result, ensure, error, excerpt};
use crate::grid::split_terms;
use crate::read::Work;
use crate::store::join;

const MOST_VARIABLES: usize = 1000;
/// Each array has its own copy of the request's lists. This bounds their items and characters.
const MOST_COPIED: usize = 1 << 24;
/// How many of a group's arrays an error lists.
const MOST_LISTED: usize = 50;

/// The arrays that `request` asks for, by name: those of `vars`, or else the one at `path`.
pub async fn queries(
    snapshot: &Snapshot,
    path: &str,
    request: &Request,
) -> Result<Vec<(String, Query)>> {
    let path = path.trim_end_matches('/');
    let Some(names) = &request.vars else {
        let name = path.rsplit('/').next().unwrap_or_default();
        return Ok(vec![(name.into(), Query::new(snapshot, path, request).await?)]);
    };
    let named = |error: Error| error.at("vars");
    let variables = open(snapshot, path, names).await.map_err(named)?;
    let requests = narrowed(snapshot, &variables, request).await?;
    let each = variables.iter().zip(&requests).map(|((name, variable), request)| async move {
        let query = Query::new(snapshot, &variable.path, request).await;
        Ok((name.clone(), query.map_err(|error| error.at(excerpt(name)))?))
    });
    try_join_all(each.collect::<Vec<_>>()).await
}

/// The cost of all of `queries` together, unless it is past a limit.
pub fn checked_work(snapshot: &Snapshot, queries: &[(String, Query)]) -> Result<Work> {
    let (plans, limits) =
        (queries.iter().map(|(_, query)| &query.plan), &snapshot.engine().options);
    limits.check_response(plans.clone().map(|plan| plan.bytes()).fold(0, u64::saturating_add))?;
    plans.map(|plan| plan.work()).sum::<Work>().checked(limits)
}

async fn open(
    snapshot: &Snapshot,
    group: &str,
    names: &str,
) -> Result<Vec<(String, Arc<Variable>)>> {
    let is_array = is_variable(&*snapshot.node(group).await?);
    ensure!(!is_array, BadRequest, "this is an array; give the path of its group");
    let listed = names.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let names: Vec<_> = listed.unwrap_or(names).split(',').map(str::trim).collect();
    ensure!(names.len() <= MOST_VARIABLES, TooLarge, "the limit is {MOST_VARIABLES} names");
    for (n, name) in names.iter().enumerate() {
        ensure!(!name.is_empty(), BadRequest, "a name is empty; write them as tas,pr");
        ensure!(!names[..n].contains(name), BadRequest, "'{}' is given twice", excerpt(name));
    }
    let one = async |name: &str| match Variable::open(snapshot, &join(group, name)).await {
        Err(error) if matches!(error.kind(), Kind::NotFound | Kind::BadRequest) => {
            let children = snapshot.children(group, None, MOST_LISTED).await?;
            let arrays = children
                .nodes
                .into_iter()
                .filter(|(_, node)| node.as_deref().is_ok_and(is_variable));
            let mut known: Vec<_> = arrays.map(|(name, _)| name).collect();
            ensure!(
                !known.is_empty() || children.next.is_some(),
                BadRequest,
                "this group has no arrays of its own; go on to a file or group in it, or read its \
                 files as one dataset with a pattern such as 'FOLDER/*.nc'"
            );
            known.extend(children.next.map(|_| "…".into()));
            Err(error!(
                BadRequest,
                "there is no array '{}'; there are [{}]",
                excerpt(name),
                known.join(", ")
            ))
        }
        variable => Ok((name.to_owned(), variable?)),
    };
    try_join_all(names.into_iter().map(one).collect::<Vec<_>>()).await
}

/// The kinds of term that name an axis, or an array along axes.
#[derive(Clone, Copy)]
enum Naming {
    Axis,
    Labels,
    Groups,
}

/// For each variable, the terms that it takes. One that none could take goes to all, which then
/// say what is wrong with it.
async fn shares<T: Clone>(
    snapshot: &Snapshot,
    variables: &[(String, Arc<Variable>)],
    naming: Naming,
    terms: impl IntoIterator<Item = (&str, T)>,
) -> Result<Vec<Vec<T>>> {
    let mut shares = vec![Vec::new(); variables.len()];
    for (name, term) in terms.into_iter().collect::<Vec<_>>() {
        let (name, mut takers) = (name.trim(), Vec::new());
        for (_, variable) in variables {
            takers.push(match naming {
                Naming::Axis => variable.dims.iter().flatten().any(|dim| dim == name),
                Naming::Labels => applies(snapshot, variable, name).await?,
                Naming::Groups => by_applies(snapshot, variable, name).await?,
            });
        }
        let is_numbered = name.is_empty() || name.parse::<i64>().is_ok();
        let are_alike = variables.iter().all(|other| other.1.dims == variables[0].1.dims);
        ensure!(
            are_alike || !is_numbered,
            BadRequest,
            "vars: the arrays have different axes, so name each axis, as in time=0"
        );
        let is_shared = name == POINT || !takers.contains(&true);
        for (share, _) in shares.iter_mut().zip(takers).filter(|&(_, takes)| takes || is_shared) {
            share.push(term.clone());
        }
    }
    Ok(shares)
}

async fn narrowed(
    snapshot: &Snapshot,
    variables: &[(String, Arc<Variable>)],
    request: &Request,
) -> Result<Vec<Request>> {
    fn named(term: &str) -> (&str, String) {
        (term.split_once('=').map_or("", |(name, _)| name), term.into())
    }
    fn whole(term: &str) -> (&str, String) {
        (term, term.into())
    }
    let terms = [&request.at, &request.filters, &request.by].into_iter().flatten();
    let terms = terms.chain(&request.sel).chain(&request.axis).map(String::len);
    let size = terms.sum::<usize>() + request.points.as_ref().map_or(0, Points::items);
    ensure!(
        size.saturating_mul(variables.len() - 1) <= MOST_COPIED,
        TooLarge,
        "vars: the lists are too long for so many arrays; ask for fewer arrays at a time"
    );
    let share = |naming, terms: Vec<_>| shares(snapshot, variables, naming, terms);
    let sel = request.sel.iter().flat_map(|sel| split_terms(sel)).filter(|term| !term.is_empty());
    let axes = request
        .axis
        .iter()
        .flat_map(|axes| axes.trim().trim_matches(['[', ']', '(', ')']).split(','));
    let points = request.points.iter().flat_map(|points| points.names());
    let sel = share(Naming::Axis, sel.map(named).collect()).await?;
    let axes = share(Naming::Axis, axes.map(whole).collect()).await?;
    let points = share(Naming::Labels, points.map(whole).collect()).await?;
    let at = share(Naming::Labels, request.at.iter().map(|term| named(term)).collect()).await?;
    let filters =
        share(Naming::Labels, request.filters.iter().map(|term| named(term)).collect()).await?;
    let by = share(Naming::Groups, request.by.iter().map(|term| whole(term)).collect()).await?;
    let one = |n: usize| {
        let joined = |terms: &Vec<String>| (!terms.is_empty()).then(|| terms.join(","));
        let mut own = Request {
            vars: None,
            sel: joined(&sel[n]),
            axis: joined(&axes[n]),
            points: request.points.as_ref().and_then(|all| all.only(&points[n])),
            at: at[n].clone(),
            filters: filters[n].clone(),
            by: by[n].clone(),
            ..request.clone()
        };
        // As in xarray, each value of an array that has none of the axes is reduced by itself.
        let is_limited = request.axis.is_some() || !request.by.is_empty();
        if is_limited && own.axis.is_none() && own.by.is_empty() {
            match own.reduce {
                Some(Reduction::Std | Reduction::Count | Reduction::Nonzero) => {
                    (own.axis, own.weights) = (Some(NO_AXES.into()), None);
                }
                Some(_) => (own.reduce, own.weights) = (None, None),
                None => {}
            }
        }
        own
    };
    Ok((0..variables.len()).map(one).collect())
}
