mod cases;

use super::*;
use crate::linalg::Matrix;
use crate::linalg::scale;
use crate::runtime;
use crate::testing::on_threads;
use cases::{Case, cases};

const SEEDS: u64 = 3;

fn solve(case: &Case, max_size: usize, top: usize) -> Vec<Ranking> {
    best_subsets(&case.problem(), max_size, top, Control::default()).unwrap().rankings
}

fn selections(rankings: &[Ranking]) -> Vec<&[usize]> {
    rankings.iter().flat_map(|ranking| &ranking.models).map(|model| &model.groups[..]).collect()
}

fn bic(n: usize) -> impl Fn(f64, usize, f64) -> f64 + Sync {
    let n = n as f64;
    move |rss, rank, cost| rss * n.powf(rank as f64 / n) * (1.0 + cost)
}

/// Removes the first of the models that tie for the least `value`, and says if there are others.
fn take_best(
    models: &mut Vec<&Model>,
    tolerance: f64,
    value: impl Fn(&Model) -> f64,
) -> (Model, bool) {
    let least = models.iter().map(|model| value(model)).fold(f64::INFINITY, f64::min);
    let equal = |model: &&Model| value(model) <= least + tolerance;
    let best = models.remove(models.iter().position(equal).unwrap());
    (best.clone(), models.iter().any(equal))
}

#[track_caller]
fn assert_same(case: &Case, actual: &Model, expected: &Model) {
    let close = (actual.rss - expected.rss).abs() <= case.tolerance();
    let same = actual.groups == expected.groups && actual.rank == expected.rank;
    assert!(close && same, "{}: {actual:?} against {expected:?}", case.name);
}

fn check_every_size(case: &Case, all: &[Model], max_size: usize, top: usize) {
    let rankings = solve(case, max_size, top);
    assert_eq!(rankings.len(), max_size.min(case.groups.len()) + 1);
    for (size, ranking) in rankings.iter().enumerate() {
        let mut rest: Vec<&Model> = all.iter().filter(|model| model.groups.len() == size).collect();
        assert_eq!(ranking.models.len(), top.min(rest.len()), "{}", case.name);
        let mut tied = false;
        for model in &ranking.models {
            let (expected, equal) = take_best(&mut rest, case.tie(), |model| model.rss);
            assert_same(case, model, &expected);
            tied |= equal;
        }
        assert!(ranking.proved && ranking.lower_bound == ranking.models[0].rss);
        assert_eq!(ranking.tied, tied, "{}, size {size}, top {top}", case.name);
    }
}

fn check_winner(case: &Case, all: &[Model], max_size: usize, costs: Option<&[f64]>) {
    let value = bic(case.y.len());
    let objective = Objective { value: &value, costs };
    let winner = best_model(&case.problem(), max_size, objective, Control::default()).unwrap();
    let mut models: Vec<&Model> =
        all.iter().filter(|model| model.groups.len() <= max_size).collect();
    models.sort_by_key(|model| model.rank);
    let cost =
        |model: &Model| costs.map_or(0.0, |costs| model.groups.iter().map(|&g| costs[g]).sum());
    let score = |model: &Model| value(model.rss, model.rank, cost(model));
    assert_same(case, &winner.model, &take_best(&mut models, case.tie(), score).0);
    assert!(winner.proved && winner.lower_bound == winner.value);
}

fn check_exact_searches(case: &Case) {
    let all = case.all_models();
    let costs: Vec<f64> = (0..case.groups.len()).map(|g| 0.04 * (g * 5 % 7) as f64).collect();
    for max_size in [0, 2, 3, 5, 99] {
        check_every_size(case, &all, max_size, 1);
        check_every_size(case, &all, max_size, 3);
        check_winner(case, &all, max_size, None);
        check_winner(case, &all, max_size, Some(&costs));
    }
}

#[test]
fn exact_searches_equal_brute_force_on_hard_designs() {
    (0..SEEDS).flat_map(cases).for_each(|case| check_exact_searches(&case));
}

#[test]
fn exact_searches_equal_brute_force_on_fourteen_columns() {
    check_exact_searches(&Case::random("fourteen", (20, 14), 1, 3.0, |_| ()));
}

/// Too large for brute force, but other goals and another order take other paths through the tree.
#[test]
fn deep_searches_agree_with_one_another() {
    for seed in 0..SEEDS {
        let case = Case::random("deep", (45, 30), seed, 4.0, |_| ());
        let all = solve(&case, 30, 3);
        assert_eq!(all[..4], solve(&case, 3, 3)[..]);
        let x = Matrix::from_fn(45, 30, |i, j| case.x[(i, 29 - j)]);
        for (mirrored, ranking) in
            solve(&Case::new("mirror", x, case.y.clone()), 30, 1).iter().zip(&all)
        {
            let groups = mirrored.models[0].groups.iter().rev().map(|g| 29 - g);
            assert!(groups.eq(ranking.models[0].groups.iter().copied()));
        }
        let leaders: Vec<Model> = all.iter().map(|ranking| ranking.models[0].clone()).collect();
        check_winner(&case, &leaders, 30, None);
    }
}

/// Three picks are enumerated, and four are pruned unless the columns outnumber the rows.
#[test]
fn many_columns_equal_brute_force_on_triples() {
    for (n, sd) in [(20, 1.0), (75, 3.0)] {
        let case = Case::random("many", (n, 70), 1, sd, |_| ());
        let data = Data::new(&case.problem(), 70).unwrap();
        let best = (0..70).flat_map(|a| (a + 1..70).map(move |b| [a, b])).map(|[a, b]| {
            let mut panel = data.panel.clone();
            [a, b].into_iter().for_each(|j| panel.project_out(j..j + 1));
            panel.rss() - (b + 1..70).map(|j| panel.gain(j..j + 1)).fold(0.0, f64::max)
        });
        let best = best.fold(f64::INFINITY, f64::min) * data.tss;
        for max_size in [3, 4] {
            assert!((solve(&case, max_size, 1)[3].models[0].rss - best).abs() <= case.tolerance());
        }
    }
}

#[test]
fn noise_inherited_from_a_shifted_column_is_not_fitted() {
    let case = Case::random("shifted", (30, 4), 1, 1.0, |x| {
        for i in 0..30 {
            x[(i, 3)] = x[(i, 0)] + x[(i, 1)];
            x[(i, 0)] += 1e9;
        }
    });
    let path = |direction| stepwise(&case.problem(), direction, 4).unwrap().rankings;
    for rankings in [solve(&case, 4, 1), path(Direction::Forward), path(Direction::Backward)] {
        assert_eq!(rankings[4].models[0].rank, 3);
    }
}

#[test]
fn stepwise_takes_the_best_step() {
    for case in (0..SEEDS).flat_map(cases) {
        let count = case.groups.len();
        for direction in [Direction::Forward, Direction::Backward] {
            let mut path = stepwise(&case.problem(), direction, count).unwrap().rankings;
            assert_eq!(stepwise(&case.problem(), direction, 1).unwrap().rankings.len(), 2);
            if direction == Direction::Backward {
                path.reverse();
            }
            assert_same(&case, &path[0].models[0], &case.fit(path[0].models[0].groups.clone()));
            for pair in path.windows(2) {
                let from = &pair[0].models[0].groups;
                let toggled = |g| (0..count).filter(|h| from.contains(h) != (*h == g)).collect();
                let movable =
                    (0..count).filter(|g| from.contains(g) == (direction == Direction::Backward));
                let mut steps: Vec<Model> = movable.map(|g| case.fit(toggled(g))).collect();
                // Going backward, a group that adds no rank leaves before its equals.
                let lowers_rank = |model: &Model| model.rank < pair[0].models[0].rank;
                steps.sort_by_key(|model| (lowers_rank(model), model.groups.clone()));
                let (best, tied) = take_best(&mut steps.iter().collect(), case.tie(), |m| m.rss);
                assert_same(&case, &pair[1].models[0], &best);
                let redundant = direction == Direction::Backward && !lowers_rank(&best);
                assert!(pair[1].tied == tied || redundant, "{} {direction:?} {best:?}", case.name);
            }
        }
    }
}

#[test]
fn the_smallest_exact_set_has_an_rss_of_zero() {
    for shape in [(40, 30), (12, 30)] {
        let mut case = Case::random("exact", shape, 1, 1.0, |_| ());
        case.y = (0..shape.0).map(|i| case.x[(i, 7)] - 1e-4 * case.x[(i, 20)]).collect();
        let max_size = if shape.0 > shape.1 { 30 } else { 4 };
        for rankings in [
            solve(&case, max_size, 1),
            stepwise(&case.problem(), Direction::Forward, 9).unwrap().rankings,
        ] {
            assert!(rankings[1].models[0].rss > 0.0);
            assert_eq!(rankings[2].models[0], Model { groups: vec![7, 20], rss: 0.0, rank: 2 });
            assert_eq!(rankings[4].models[0].groups, [0, 1, 7, 20]);
        }
    }
}

#[test]
fn units_do_not_matter() {
    for case in cases(1) {
        let mut scaled = case.clone();
        for j in 0..case.x.cols() {
            let factor = [1e-8, 1e8, -3.0, 1e-170, 1e100][j % 5];
            scale(factor, scaled.x.col_mut(j));
            scaled.noise[j] *= factor.abs();
        }
        scale(1e-9, &mut scaled.y);
        scaled.y_noise *= 1e-9;
        assert_eq!(
            selections(&solve(&scaled, 99, 2)),
            selections(&solve(&case, 99, 2)),
            "{}",
            case.name
        );
    }
}

#[test]
fn threads_do_not_matter() {
    for case in cases(2).into_iter().chain([Case::random("deep", (60, 30), 2, 6.0, |_| ())]) {
        let on = |threads| on_threads(threads, || solve(&case, 99, 2));
        assert_eq!(on(1), on(2), "{}", case.name);
    }
}

#[test]
fn a_search_cut_short_gives_valid_bounds() {
    let case = Case::random("deep", (60, 30), 1, 6.0, |_| ());
    let (value, progress) = (bic(60), Progress::default());
    let objective = Objective { value: &value, costs: None };
    let unlimited = Control { time_limit: None, progress: Some(&progress) };
    let truth = best_subsets(&case.problem(), 30, 1, unlimited).unwrap().rankings;
    assert!((progress.share() - 1.0).abs() < 1e-6);
    let best = best_model(&case.problem(), 30, objective, Control::default()).unwrap();
    for micros in [0, 300, 1000, 3000, 10_000, 30_000] {
        let control = Control { time_limit: Some(Duration::from_micros(micros)), progress: None };
        let cut = best_subsets(&case.problem(), 30, 1, control).unwrap().rankings;
        for (cut, truth) in cut.iter().zip(&truth) {
            assert!(cut.lower_bound <= truth.lower_bound && truth.lower_bound <= cut.models[0].rss);
            assert!(!cut.proved || cut == truth);
        }
        let winner = best_model(&case.problem(), 30, objective, control).unwrap();
        assert!(winner.lower_bound <= best.value && (!winner.proved || winner == best));
        assert!(micros > 0 || !(winner.proved || cut[10].proved));
    }
}

#[test]
fn an_endless_search_can_be_cancelled() {
    for shape in [(200, 120), (30, 120)] {
        let case = Case::random("endless", shape, 0, 100.0, |_| ());
        assert_eq!(runtime::run(2, 1e18, || Err(()), || solve(&case, 25, 1)), Err(()));
    }
}

#[test]
fn bad_input_is_refused() {
    let case = Case::random("plain", (3, MAX_COLUMNS + 1), 0, 1.0, |_| ());
    let search = |case: &Case, max_size, top| {
        best_subsets(&case.problem(), max_size, top, Control::default())
    };
    assert!(search(&case, 1, 1).is_err());
    assert!(stepwise(&case.problem(), Direction::Backward, 1).is_err());
    assert!(stepwise(&case.problem(), Direction::Forward, 3).is_ok());
    let mut case = Case::random("plain", (3, MAX_SIZE + 1), 0, 1.0, |_| ());
    assert!(search(&case, usize::MAX, 1).is_err());
    assert!(search(&case, 1, 0).is_err());
    assert!(search(&case.clone().grouped(&[1, 2]), 1, 1).is_err());
    case.x[(1, 1)] = f64::NAN;
    assert_eq!(search(&case, 1, 1), Err(Error::NonFinite));
}

#[test]
fn empty_problems_have_the_empty_model() {
    let value = linear_objective(&[1.0], &[0.0]);
    for (rows, cols) in [(0, 0), (0, 2), (3, 0), (3, 2)] {
        let (x, groups) = (Matrix::zeros(rows, cols), panel::consecutive(vec![1; cols]));
        let (y, noise) = (&vec![1.0; rows], &vec![0.0; cols]);
        let problem = Problem { x: x.view(), y, noise, y_noise: 0.0, df: rows, groups: &groups };
        assert_eq!(
            best_subsets(&problem, 5, 2, Control::default()).unwrap().rankings.len(),
            cols + 1
        );
        let objective = Objective { value: &value, costs: None };
        assert_eq!(best_model(&problem, 5, objective, Control::default()).unwrap().model.rank, 0);
        for direction in [Direction::Forward, Direction::Backward] {
            assert_eq!(stepwise(&problem, direction, 5).unwrap().rankings.len(), cols + 1);
        }
    }
}
