//! The long-run average for each step: warm start, column generation, extraction and the certificate.

use cmdp_core::{FiniteModel, Goal};

use crate::{
    certificate::Answer,
    error::{PlanError, optional},
    extraction::extract,
    infeasibility::diagnose,
    planner::{Planner, Settings},
    programme::{Programme, origin, unsigned},
    ratio::{self, Ratio},
    recentred,
    solution::{Solution, Verdict},
    warm_start::{
        Finding, Hint, has_many_bounds, has_wide_stencil, solve_thinned, solve_truncations,
    },
};

/// Solves a goal without ratios, up to a policy that has the optimal limit.
pub(crate) fn optimise(
    model: &FiniteModel,
    goal: &Goal,
    ratio: Option<&Ratio>,
    settings: Settings<'_>,
) -> Result<Verdict, PlanError> {
    let verdict = recentred::solve(model, goal, |measured, goal, origin| {
        let settings = Settings { monitor: settings.monitor.measured_from(origin), ..settings };
        // Signals that are measured from elsewhere have other ratios.
        solve_from_truncations(
            measured,
            goal,
            ratio.filter(|_| std::ptr::eq(measured, model)),
            settings,
        )
    })?;
    let Answer { policy, evaluation, prices, gap } = match verdict {
        Verdict::Optimal(answer) => answer,
        Verdict::Infeasible(why) => return Ok(Verdict::Infeasible(why)),
    };
    let objective = unsigned(&Programme::new(model, goal)?.terms[0], &evaluation.averages);
    let explanation = evaluation.explain(model);
    let solution = Solution::new(objective, policy, evaluation, prices, gap);
    Ok(Verdict::Optimal(Solution { explanation, ..solution }))
}

/// Solves the states near the start first, and the whole model unless that settles it.
fn solve_from_truncations(
    model: &FiniteModel,
    goal: &Goal,
    ratio: Option<&Ratio>,
    settings: Settings<'_>,
) -> Result<Verdict<Answer>, PlanError> {
    let (programme, mut hint) = (Programme::new(model, goal)?, None);
    if settings.warm_starts && !has_many_bounds(&programme) {
        let nested = settings.nested();
        let solve_part = |part: &FiniteModel, hint| {
            let mut planner = Planner::with_settings(part, nested)?;
            let programme = Programme::new(part, goal)?;
            let optimum = planner.optimise_from(&programme, hint)?;
            optimum.mix.feasible.then(|| extract(&mut planner, &programme, &optimum)).transpose()
        };
        match solve_truncations(model, goal, &programme, settings.monitor, solve_part)? {
            Finding::Answer(answer) => return Ok(Verdict::Optimal(*answer)),
            Finding::Hint(found) => hint = found,
        }
        if let (None, Some(Ratio { per, is_solved })) = (&hint, ratio)
            && let Some(Some(verdict)) =
                optional("the best ratio", ratio::solve(model, goal, &programme, *per, settings))?
        {
            is_solved.set(true);
            return Ok(verdict);
        }
        if hint.is_none() && has_wide_stencil(model) {
            hint = solve_thinned(model, settings.monitor, solve_part)?;
        }
    }
    programme.solve_with(|programme| solve_whole(model, goal, programme, hint.take(), settings))
}

fn solve_whole(
    model: &FiniteModel,
    goal: &Goal,
    programme: &Programme,
    hint: Option<Hint>,
    settings: Settings<'_>,
) -> Result<Verdict<Answer>, PlanError> {
    let origins: Vec<f64> = model.signals().iter().map(origin).collect();
    let monitor = settings.monitor.measured_from(unsigned(&programme.terms[0], &origins));
    let mut planner = Planner::with_settings(model, Settings { monitor, ..settings })?;
    let optimum = planner.optimise_from(programme, hint)?;
    match optimum.mix.feasible {
        true => extract(&mut planner, programme, &optimum).map(Verdict::Optimal),
        false => diagnose(&mut planner, goal, programme, &optimum).map(Verdict::Infeasible),
    }
}
