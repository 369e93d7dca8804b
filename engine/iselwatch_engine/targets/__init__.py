"""The targets that ship with the engine, a folder each. `iselwatch_engine.registry` finds them."""
