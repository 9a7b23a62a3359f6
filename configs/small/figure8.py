from ml_collections import ConfigDict

from algebra_jax import load_config


def get_config(method: str = "supervised", signs: str = "lost") -> ConfigDict:
    config = load_config("decomposition")
    config.task.update(family="separate", inner_degree=(1, 2, 3), outer_degree=(1, 2, 3))
    config.task.update(labels="raw", lose_signs=signs == "lost")
    config.task.update(max_prompt_length=96, max_answer_length=36, max_digits=5)
    config.model.update(width=64, encoder_layers=2, decoder_layers=2, mlp_ratio=2)
    config.train.update(steps=12000, batch_size=64, microbatches=2, learning_rate=4e-3)
    config.eval.update(problems=1000, beam=30, every=100_000, validation_problems=16)
    config.run.workers = 0
    if method != "supervised":
        config.trainer = "bgrpo"
        config.eval.update(every=200, validation_problems=200, validation_beam=30, problems=0)
        config.bgrpo.update(steps=1000, pool=0, inner_steps=2, learning_rate=2e-4)
        config.bgrpo.rollout = "sample" if method == "grpo" else "beam"
        config.bgrpo.reward = "binary" if method in ("binary", "grpo") else "rank_aware"
    if method == "ours":
        config.bgrpo.update(steps=600, problems=32, group=16, inner_steps=1, kl_weight=0)
        config.bgrpo.update(optimizer="muon", learning_rate=1.5e-3, schedule="linear", warmup=5)
        config.bgrpo.advantage = "weighted"
    return config
