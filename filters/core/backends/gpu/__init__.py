"""The torch back end, which runs a batch of cases at once on a GPU. It needs the extra `gpu`."""
