import pytest
import torch
from coral_pytorch.dataset import corn_label_from_logits, levels_from_labelbatch
from coral_pytorch.losses import coral_loss, corn_loss

from bench.heads.catalogue import HEADS, make_link


def loss_of(link, logits, labels):
    allowed = torch.eye(link.classes).double()[labels].T
    weights = link.loss_weights(allowed, torch.ones(len(labels)))
    return (link.sample_losses(logits.T, allowed) * weights).sum()


@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("highest", [0, 1, 5])
def test_coral_and_corn_losses_equal_coral_pytorch(classes, highest):
    torch.manual_seed(classes)
    logits = 3 * torch.randn(30, classes - 1).double()
    labels = torch.randint(min(classes, highest + 1), (30,))  # low labels leave CORN tasks empty
    coral, corn = make_link("coral", classes), make_link("corn", classes)
    levels = levels_from_labelbatch(labels, classes).double()
    torch.testing.assert_close(loss_of(coral, logits, labels), coral_loss(logits, levels))
    torch.testing.assert_close(loss_of(corn, logits, labels), corn_loss(logits, labels, classes))
    assert torch.equal(corn.predict(logits.T), corn_label_from_logits(logits))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("classes", [2, 3, 7])
class TestEveryLink:
    @pytest.mark.parametrize("scale", [1, 1000])
    def test_probabilities_sum_to_one_and_have_finite_gradients(self, head, classes, scale):
        torch.manual_seed(0)
        link = make_link(head, classes)
        bias = torch.randn_like(link.initial_bias(torch.ones(classes) / classes)).double()
        scores = (scale * torch.randn(link.scorers, 50).double()).requires_grad_()
        logs = link.log_probabilities(link.logits(scores, bias))
        torch.testing.assert_close(logs.exp().sum(0), torch.ones(50).double())
        assert torch.autograd.grad(logs.sum(), scores)[0].isfinite().all()

    def test_the_first_guess_is_the_prior(self, head, classes):
        link, prior = make_link(head, classes), torch.arange(1.0, classes + 1).softmax(0)
        logits = link.logits(torch.zeros(link.scorers, 1), link.initial_bias(prior))
        torch.testing.assert_close(link.log_probabilities(logits).exp()[:, 0], prior)


def test_ordinal_heads_predict_the_median_class_not_the_likeliest():
    link = make_link("coral", 3)
    logits = torch.tensor([[0.3], [-0.3]])
    assert link.log_probabilities(logits).argmax() != 1
    assert link.predict(logits) == 1
