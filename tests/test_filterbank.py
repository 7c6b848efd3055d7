import pytest
import torch
from torchaudio.functional import melscale_fbanks

from sonoform.filterbank import FilterBank, mel_filters


@pytest.mark.parametrize(
    ("size", "bands", "lowest", "highest", "equal_area"),
    [(1024, 128, 30, 7600, False), (400, 80, 0, 8000, True), (256, 32, 0, 8000, False)],
)
def test_the_filters_are_torchaudios(size, bands, lowest, highest, equal_area):
    norm = "slaney" if equal_area else None
    expected = melscale_fbanks(size // 2 + 1, lowest, highest, bands, 16_000, norm, "slaney")
    torch.testing.assert_close(mel_filters(size, 16_000, bands, lowest, highest, equal_area), expected)


@pytest.mark.parametrize("bands", [5, 48, 128])
def test_a_filter_bank_is_the_product_with_its_matrix(bands):
    filters = mel_filters(1024, 16_000, bands, 30, 7600)
    spectra = torch.rand(2, 7, 513, generator=torch.Generator().manual_seed(0))
    bank = FilterBank(filters)
    torch.testing.assert_close(bank(spectra), spectra @ filters)
    assert not bank.state_dict()


def test_filters_that_lie_between_two_bins_give_zeros():
    filters = mel_filters(64, 16_000, 256, 0, 8000)
    assert not filters[:, :16].any()
    spectra = torch.rand(7, 33, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(FilterBank(filters)(spectra), spectra @ filters)
