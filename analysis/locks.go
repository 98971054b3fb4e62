package analysis

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// checkLocks finds locks and semaphore slots that a panic would keep. Unguarded,
// the plugin would die with them; guarded, its next call waits for them.
func (f *file) checkLocks() {
	for c := range f.top.Preorder((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
		for _, h := range f.unsafeHolds(c.Node()) {
			message := fmt.Sprintf("a recovered panic %s would leave %s held, and later calls would wait for it: release it with defer", h.risk, h.what)
			f.report(c.Child(h.stmt), "lock", message, nil)
		}
	}
}

// A hold is a statement that takes a lock or a slot.
type hold struct {
	stmt      ast.Stmt
	what      string
	isRelease func(ast.Node) bool
	risk      string // where a panic may come from while it is held, as in "in f"
}

func statementsOf(node ast.Node) []ast.Stmt {
	switch node := node.(type) {
	case *ast.BlockStmt:
		return node.List
	case *ast.CaseClause:
		return node.Body
	case *ast.CommClause:
		return node.Body
	}
	return nil
}

// unsafeHolds returns the holds among a block's own statements that span a call,
// and are released without defer.
func (u *unit) unsafeHolds(block ast.Node) (holds []hold) {
	stmts := statementsOf(block)
	for i, stmt := range stmts {
		h, ok := u.holdIn(stmt)
		if !ok {
			continue
		}
		rest := stmts[i+1:]
		released := slices.ContainsFunc(rest, func(s ast.Stmt) bool { return contains(s, h.isRelease) })
		risk := u.riskWhileHeld(h, rest)
		if released && risk != nil && !u.deferredEarlier(h) {
			h.risk = "in " + types.ExprString(risk.Fun)
			if u.callsBuiltin(risk, "panic") {
				h.risk = "below this line"
			}
			holds = append(holds, h)
		}
	}
	return holds
}

// deferredEarlier reports whether the function that takes h has deferred its
// release further up, as above a loop that locks.
func (u *unit) deferredEarlier(h hold) bool {
	c, _ := u.root.FindByPos(h.stmt.Pos(), h.stmt.End())
	for function := range c.Enclosing(functionNodes...) { // the innermost comes first
		_, body := partsOf(function)
		return slices.ContainsFunc(body.List, func(stmt ast.Stmt) bool {
			_, deferred := stmt.(*ast.DeferStmt)
			return deferred && stmt.Pos() < h.stmt.Pos() && contains(stmt, h.isRelease)
		})
	}
	return false
}

// riskWhileHeld returns the first call that can panic before h is released or
// its release is deferred.
func (u *unit) riskWhileHeld(h hold, stmts []ast.Stmt) (risk *ast.CallExpr) {
	for _, stmt := range stmts {
		switch stmt.(type) {
		case *ast.DeferStmt:
			if contains(stmt, h.isRelease) {
				return nil
			}
			continue
		case *ast.ExprStmt:
			if containsDirectly(stmt, h.isRelease) {
				return nil
			}
		}
		ast.Inspect(stmt, func(node ast.Node) bool {
			if risk != nil {
				return false
			}
			if inner := statementsOf(node); inner != nil {
				risk = u.riskWhileHeld(h, inner)
				return false
			}
			if call, ok := node.(*ast.CallExpr); ok && u.isRiskyCall(call) && !isFuncLit(call.Fun) {
				risk = call
			}
			return true
		})
		if risk != nil {
			return risk
		}
	}
	return nil
}

// releases maps the method that takes a lock or a slot to the one that gives it back.
var releases = map[string]string{"Lock": "Unlock", "RLock": "RUnlock", "Acquire": "Release"}

func (u *unit) holdIn(stmt ast.Stmt) (h hold, ok bool) {
	h.stmt = stmt
	if send, isSend := stmt.(*ast.SendStmt); isSend {
		h.what = types.ExprString(send.Chan)
		h.isRelease = func(node ast.Node) bool {
			channel := discardedReceive(node)
			return channel != nil && types.ExprString(channel) == h.what
		}
		return h, true
	}

	// A semaphore's Acquire has an error to check.
	if check, isIf := stmt.(*ast.IfStmt); isIf {
		stmt = check.Init
	}
	var expr ast.Expr
	switch stmt := stmt.(type) {
	case *ast.ExprStmt:
		expr = stmt.X
	case *ast.AssignStmt:
		expr = stmt.Rhs[0]
	}
	receiver, method := u.methodCall(expr)
	if releases[method] == "" {
		return h, false
	}
	h.what = receiver
	h.isRelease = func(node ast.Node) bool {
		other, name := u.methodCall(node)
		return name == releases[method] && other == receiver
	}
	return h, true
}

// methodCall returns the source of the receiver and the name, if node calls a method.
func (u *unit) methodCall(node ast.Node) (receiver, name string) {
	if fn := u.callee(node); fn != nil && fn.Signature().Recv() != nil {
		if selector, ok := node.(*ast.CallExpr).Fun.(*ast.SelectorExpr); ok {
			return types.ExprString(selector.X), fn.Name()
		}
	}
	return "", ""
}

// discardedReceive returns ch, if node is the statement "<-ch".
func discardedReceive(node ast.Node) ast.Expr {
	if stmt, ok := node.(*ast.ExprStmt); ok {
		if receive, ok := stmt.X.(*ast.UnaryExpr); ok && receive.Op == token.ARROW {
			return receive.X
		}
	}
	return nil
}

// releasesSlot reports whether node gives back a slot of a semaphore, or of a
// channel that is used as one.
func (u *unit) releasesSlot(node ast.Node) bool {
	if channel := discardedReceive(node); channel != nil {
		t, ok := u.info.TypeOf(channel).Underlying().(*types.Chan)
		return ok && t.Dir() == types.SendRecv
	}
	return u.calls(node, semaphorePath, "Weighted.Release")
}
