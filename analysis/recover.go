package analysis

import (
	"go/ast"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// isHelper reports whether node calls one of plugsafe's functions that recover.
func (u *unit) isHelper(node ast.Node) bool {
	return u.calls(node, guardPath, "Guard.Recover") || u.calls(node, tfguardPath, "Recover", "RecoverCreate")
}

// defersHelper reports whether a function defers such a call. One that is in the
// wrong place counts, since checkRecovers reports it.
func (u *unit) defersHelper(body *ast.BlockStmt) bool {
	return slices.ContainsFunc(body.List, func(stmt ast.Stmt) bool {
		deferred, ok := stmt.(*ast.DeferStmt)
		return ok && contains(deferred, u.isHelper)
	})
}

// recovers reports whether a function recovers its panics, with plugsafe's help
// or without.
func (u *unit) recovers(body *ast.BlockStmt) bool {
	return u.defersHelper(body) || slices.ContainsFunc(body.List, func(stmt ast.Stmt) bool {
		deferred, ok := stmt.(*ast.DeferStmt)
		if !ok {
			return false
		}
		callee, _ := u.root.FindByPos(deferred.Call.Fun.Pos(), deferred.Call.Fun.End())
		function, ok := u.definition(callee)
		if !ok {
			return false
		}
		_, handler := partsOf(function)
		return containsDirectly(handler, func(node ast.Node) bool { return u.callsBuiltin(node, "recover") })
	})
}

// checkRecovers finds helpers that can recover nothing. Go's recover works only
// in a function that the panicking function itself has deferred.
func (f *file) checkRecovers() {
	for c := range f.top.Preorder((*ast.CallExpr)(nil)) {
		if !f.isHelper(c.Node()) || !isMisplaced(c) {
			continue
		}
		message := f.callee(c.Node()).Name() + " recovers nothing here, so the panic goes on: defer it directly, in the function that may panic"
		f.report(c, "recover", message, (*fix).deferDirectly)
	}
}

// isMisplaced reports whether the helper's call at c is not deferred, or is
// deferred at the very end of a closure, where it has nothing left to cover.
func isMisplaced(c cursor) bool {
	if c.ParentEdgeKind() != edge.DeferStmt_Call {
		return true
	}
	closure, _, ok := closureAround(c)
	return ok && closure.Body.List[len(closure.Body.List)-1] == c.Parent().Node()
}

// closureAround returns the statement "defer func() { … }()" or "func() { … }()"
// whose closure has the call at c as one of its own statements.
func closureAround(c cursor) (closure *ast.FuncLit, stmt cursor, ok bool) {
	block := c.Parent().Parent()
	if block.ParentEdgeKind() != edge.FuncLit_Body || block.Parent().ParentEdgeKind() != edge.CallExpr_Fun {
		return nil, cursor{}, false
	}
	call := block.Parent().Parent()
	kind := call.ParentEdgeKind()
	return block.Parent().Node().(*ast.FuncLit), call.Parent(), kind == edge.DeferStmt_Call || kind == edge.ExprStmt_X
}

// deferDirectly moves the helper's call out of its closure, into a defer.
func (x *fix) deferDirectly() bool {
	call, inner := x.at.Node(), x.at.Parent().Node()
	closure, c, ok := closureAround(x.at)
	if !ok || c.ParentEdgeKind() != edge.BlockStmt_List || x.needsClosure(call, closure) {
		return false
	}
	outer, direct := c.Node(), "defer "+x.move(call)
	if len(closure.Body.List) == 1 && closure.Type.Params.NumFields() == 0 {
		x.replace(outer.Pos(), outer.End(), direct)
		x.prepend(outer, x.lostComments())
		return true
	}
	if _, deferred := outer.(*ast.DeferStmt); !deferred {
		return false
	}

	// Deferred calls run last to first, and the helper keeps its place in the order.
	x.deleteStatement(inner)
	if inner == closure.Body.List[len(closure.Body.List)-1] {
		x.prepend(outer, direct+"\n")
	} else {
		x.appendAt(outer.End(), direct)
	}
	return true
}

// needsClosure reports whether call refers to something that closure declares.
func (u *unit) needsClosure(call ast.Node, closure *ast.FuncLit) bool {
	return contains(call, func(node ast.Node) bool {
		id, ok := node.(*ast.Ident)
		return ok && u.info.Uses[id] != nil && within(u.info.Uses[id].Pos(), closure)
	})
}
