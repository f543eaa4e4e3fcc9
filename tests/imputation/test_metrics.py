"""Measures of accuracy against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score
from veritrait.imputation import metrics


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 3)), min_size=2, max_size=40
    )
)
def test_metrics_match_scikit_learn_and_numpy(cells):
    actual, predicted, counts = np.array([(0, 0, 1), (1, 1, 1), *cells], float).T
    weights = counts[None] * len(counts) / counts.sum()
    auroc, aupr = metrics.ranking(actual, predicted, counts[None])
    assert auroc[0] == pytest.approx(roc_auc_score(actual, predicted, sample_weight=counts))
    assert aupr[0] == pytest.approx(
        average_precision_score(actual, predicted, sample_weight=counts)
    )
    repeated = np.repeat([actual, predicted], counts.astype(int), axis=1)
    assert metrics.r2(actual, predicted, weights)[0] == pytest.approx(
        np.corrcoef(repeated)[0, 1] ** 2, abs=1e-9
    )
