"""Why a model has no optimum: its conflicts and their repair, or its unbounded ray."""
