"""What trying an engine on a tiny function showed, and whether a run may go on."""

from pydantic import BaseModel


class Probe(BaseModel):
    error: str | None = None
    unknown_features: list[str] = []
    soft_float: bool = False

    def objection(self, allow_unknown_features: bool) -> str | None:
        if self.unknown_features and not allow_unknown_features and not self.error:
            return (
                f"unknown feature {', '.join(self.unknown_features)} (--allow-unknown-features lets it pass)"
            )
        return self.error

    def warnings(self) -> list[str]:
        found = [
            f"the target's feature {feature} is unknown to the engine, and ignored"
            for feature in self.unknown_features
        ]
        if self.soft_float:
            found.append("this target does double arithmetic through library calls (soft float)")
        return found
