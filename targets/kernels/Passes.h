// The steps from lowered rules to kernels that all targets share. They look only at structure.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::kernels {

/// Replaces each loop that is known to run no step by its initial value.
void foldEmptyReductions(stage::Program &program);

/// Removes statements that neither an output nor a check needs.
void removeDeadCode(stage::Program &program);

/// Rounds the factors of products with weights to bf16.
void roundFactors(stage::Program &program, bool onlyWeights);
/// Stores the u8 factor of products of bytes as i16.
void widenByteFactors(stage::Program &program);

/// Raises the estimates of run-time dims that the model goes on to divide, as an image's sides are.
void guessDims(stage::Program &program);

/// Turns a map whose loops an earlier map has run into a view of that one.
void mergeTwins(stage::Program &program);

/// Gives a map of its own to each loop that several elements of a map share, so that it runs once for them all.
void hoistSharedLoops(stage::Program &program);

/// Moves maps into their readers: views always, and others where that repeats no real work.
void fuse(stage::Program &program);

/// Splits a contraction in which one column of weights takes more than `maxBytes`.
void splitLongSums(stage::Program &program, int64_t maxBytes);

/// Orders each map's axes in memory, so that contractions write whole vectors of `lanes` elements and other maps follow
/// what they read. Gives a margin of zeros to tensors that windows read past the edge of.
void chooseLayouts(stage::Program &program, int lanes);
/// Only the orders, with no margins and no copies of what a contraction reads.
void chooseOrders(stage::Program &program, int lanes);

/// Has the sources of a map that only lines them up computed in their places inside it. Layouts must be chosen.
void placeJoins(stage::Program &program);

/// Moves maps that feed each other into a parallel Loop over blocks that fit a cache. Such a loop holds only Lets and
/// maps, and its one carried tensor is the one that its last map is part of. Layouts must be chosen.
void chainBlocks(stage::Program &program, int64_t cacheBytes);

/// Rewrites each Sort as an Update that runs a heap on each row.
void expandSorts(stage::Program &program);

} // namespace onnxrule::kernels
