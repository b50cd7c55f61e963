"""wmenv collect"""

from contextlib import closing
from functools import partial
from pathlib import Path

import click

from wmenv.cli import options


@click.command("collect")
@click.option("--model", metavar="NAME", help="An engine, such as vizdoom or sim; any model name or FILE.py:NAME.")
@click.option("--env", "env_id", metavar="ID", help="Instead of --model: a Gymnasium env that renders frames.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting of the model or the env.")
@click.option("--episodes", type=options.POSITIVE_INT, required=True, metavar="N", help="Number of episodes to keep.")
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="Output directory.")
@click.option("--steps", type=options.POSITIVE_INT, default=80, metavar="N", help="Steps per episode. Default: 80.")
@click.option("--keys", default="", metavar="W,A,W+left", help="Actions to sample. Default: those on one or two axes.")
@click.option("--agent", metavar="NAME", help="Agent name or FILE.py:NAME, instead of random actions.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The seed of the first episode.")
def collect_command(
    model: str | None,
    env_id: str | None,
    assignments: tuple[str, ...],
    episodes: int,
    out: Path,
    steps: int,
    keys: str,
    agent: str | None,
    seed: int,
) -> int:
    """Record clips with their actions and poses, for training or for `wmenv cases`.

    Episodes that collide or are blank are dropped. Repeat the command to resume, or to add episodes.
    """
    from wmenv.actions import parse_action
    from wmenv.agents import make_agent
    from wmenv.agents.registry import compute_agent_digests
    from wmenv.cli.output import track_progress
    from wmenv.collection import store
    from wmenv.collection.collector import Collector, format_rejections
    from wmenv.collection.gym_source import make_gym_env, record_gym_episode
    from wmenv.collection.model_source import record_model_episode
    from wmenv.env import WorldEnv
    from wmenv.runs.manifest import BUILTIN_DIGEST_PREFIX
    from wmenv.video import MAX_FRAMES
    from wmenv.worlds.loader import compute_model_digest
    from wmenv.worlds.redaction import redact_secrets
    from wmenv.worlds.registry import get_model_label
    from wmenv.worlds.settings import parse_settings, to_plain_settings
    from wmenv.worlds.worker import encode_space

    if (model is None) == (env_id is None):
        raise click.UsageError("pass either --model or --env")
    if steps >= MAX_FRAMES:
        raise click.UsageError(f"--steps must be below {MAX_FRAMES:,}, the maximum number of frames in a video")
    name = str(model or env_id)
    settings = to_plain_settings(parse_settings(assignments, [name])[name])
    actions = [parse_action(text) for text in keys.replace(",", " ").split()]
    digests = compute_model_digest(model, settings) | compute_agent_digests(agent or "replay") if model else {}
    # The digests of wmenv's own code change with every release.
    digests = {label: digest for label, digest in digests.items() if not label.startswith(BUILTIN_DIGEST_PREFIX)}
    with closing(make_gym_env(name, settings) if env_id else WorldEnv(name, **settings)) as env:
        is_native = bool(env_id) or env.get_wrapper_attr("model_spec").control == "native"
        if (keys and (is_native or agent)) or (agent and env_id):
            raise click.UsageError("--keys needs a camera model and no --agent, and --agent needs --model")
        record_episode = (
            partial(record_model_episode, env, make_agent(agent or "replay"), actions, steps)
            if isinstance(env, WorldEnv) and model
            else partial(record_gym_episode, env, name, settings, steps)
        )
        config = store.CollectionConfig(
            model=model and get_model_label(model),
            env=env_id,
            set=redact_secrets(settings, salt=get_model_label(name)),
            digests=digests,
            agent=agent,
            keys=tuple(str(action.keys) for action in actions),
            steps=steps,
            seed=seed,
            action_space=encode_space(env.action_space) if is_native else None,
        )
        store.open_collection(out, config)
        collector = Collector(record_episode, out, seed)
        kept_count = sum(1 for _ in track_progress(collector.collect_episodes(episodes), episodes, "episodes"))
    dropped = f"; dropped {format_rejections(collector.rejections)}" if collector.rejections else ""
    click.echo(f"{out} has {kept_count:,} episode{'s' * (kept_count != 1)}{dropped}")
    return 0
